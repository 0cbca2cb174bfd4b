/* The whole public interface of libgsearch. */
#ifndef GSEARCH_GSEARCH_H
#define GSEARCH_GSEARCH_H

#include <gsearch/device.h>
#include <gsearch/element.h>
#include <gsearch/expr.h>
#include <gsearch/index.h>
#include <gsearch/index_file.h>
#include <gsearch/io.h>
#include <gsearch/io_faiss.h>
#include <gsearch/kmeans.h>
#include <gsearch/lists.h>
#include <gsearch/neighbours.h>
#include <gsearch/ops.h>
#include <gsearch/rebuild.h>
#include <gsearch/recall.h>
#include <gsearch/search.h>
#include <gsearch/shape.h>
#include <gsearch/status.h>
#include <gsearch/tensor.h>
#include <gsearch/view.h>

#endif
