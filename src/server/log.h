/* Lines on standard error. */
#ifndef GS_SERVER_LOG_H
#define GS_SERVER_LOG_H

/* One line, after the time in UTC. Bytes that could forge a line or drive a terminal are escaped.
 */
void gs_log(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
