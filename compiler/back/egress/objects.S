/* This file embeds each compiled eBPF object as NAME_object[] and NAME_object_size. */
    .macro embed name, file
    .section .rodata
    .balign 8
    .globl \name\()_object, \name\()_object_size
\name\()_object_size:
    .quad 2f - 1f
\name\()_object:
1:  .incbin "\file"
2:
    .endm

    embed gated, bpf/gated.bpf.o
    embed direct, bpf/direct.bpf.o
    embed gated_standalone, bpf/gated.standalone.o
    embed direct_standalone, bpf/direct.standalone.o

    .section .note.GNU-stack, "", %progbits
