#include <stdio.h>

int main(void)
{
    long lines = 0;
    for (int byte = getchar(); byte != EOF; byte = getchar())
        lines += byte == ' ';
    printf("%ld\n", lines);
    return 0;
}
