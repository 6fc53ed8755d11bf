/* Makes a directory through another ABI of x86-64, which the argument names, or the native one. */
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    I386_MKDIR = 39,
    X32_BIT = 0x40000000
};

int main(int count, char **words)
{
    static const char name[] = "made"; /* below 4 GiB, since the program is not relocatable */
    long result = I386_MKDIR;
    if (count > 1 && strcmp(words[1], "i386") == 0)
        __asm__ volatile("int $0x80" : "+a"(result) : "b"(name), "c"(0755) : "memory");
    else
        result = syscall((count > 1 ? X32_BIT : 0) | SYS_mkdir, name, 0755);
    return result != 0;
}
