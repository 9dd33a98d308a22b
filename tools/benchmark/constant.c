/* Usage: constant REPLY
 *
 * The ceiling of an API on libmicrohttpd: one thread that reads each request and answers REPLY.
 * It listens on a free port of loopback, and prints its URL. */
#include <arpa/inet.h>
#include <err.h>
#include <microhttpd.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static enum MHD_Result answer(void *reply, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version, const char *body,
                              size_t *body_size, void **started) {
    (void)url, (void)method, (void)version, (void)body;
    if (*started && !*body_size)
        return MHD_queue_response(connection, MHD_HTTP_OK, reply);
    *started = reply;
    *body_size = 0;
    return MHD_YES;
}

int main(int count, char **words) {
    if (count != 2)
        errx(2, "name the reply");
    struct MHD_Response *reply =
        MHD_create_response_from_buffer(strlen(words[1]), words[1], MHD_RESPMEM_PERSISTENT);
    if (!reply || !MHD_add_response_header(reply, "Content-Type", "application/x-amz-json-1.0"))
        errx(1, "out of memory");
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct MHD_Daemon *daemon =
        MHD_start_daemon(MHD_USE_EPOLL_INTERNAL_THREAD, 0, NULL, NULL, answer, reply,
                         MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_END);
    if (!daemon)
        errx(1, "cannot listen");
    dprintf(STDOUT_FILENO, "http://127.0.0.1:%d\n",
            MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_BIND_PORT)->port);
    pause();
}
