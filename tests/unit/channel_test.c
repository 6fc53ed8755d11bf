/* Descriptors on the channels between the enforcer's processes. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "enforcer/lib/base/channel.h"

/* Returns the exit status of a process that receives one message with `count` descriptors. */
static int status_on_receiving(size_t count)
{
    int ends[2];
    channel_open(ends);
    struct message message = {MESSAGE_DESCRIPTOR, 0};
    struct iovec part = {&message, sizeof(message)};
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(ends))];
    } control = {.header = {.cmsg_len = CMSG_LEN(count * sizeof(int)),
                            .cmsg_level = SOL_SOCKET,
                            .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), ends, sizeof(ends));
    const struct msghdr header = {.msg_iov = &part,
                                  .msg_iovlen = 1,
                                  .msg_control = &control,
                                  .msg_controllen = sizeof(control)};
    assert_int_equal(sendmsg(ends[0], &header, 0), sizeof(message));

    const pid_t receiver = fork();
    if (receiver == 0) {
        int received = -1;
        close(STDERR_FILENO);
        _exit(channel_receive(ends[1], &message, &received) &&
                      fcntl(received, F_GETFD) == FD_CLOEXEC
                  ? 0
                  : 1);
    }
    int status = 0;
    assert_int_equal(waitpid(receiver, &status, 0), receiver);
    close(ends[0]);
    close(ends[1]);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void a_message_carries_one_descriptor_and_no_more(void **state)
{
    (void)state;
    assert_int_equal(status_on_receiving(1), 0);
    assert_int_equal(status_on_receiving(2), 125);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_carries_one_descriptor_and_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
