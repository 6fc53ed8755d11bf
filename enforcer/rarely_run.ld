/*
 * Keeps the code that a plain launch never runs apart from the code that it does. The kernel maps a
 * program in stretches of 64 KiB, anew for each process, so this saves page faults and memory.
 * A pattern that matches nothing, or too much, costs only speed.
 */
SECTIONS
{
    .text.rare : {
        /* Signatures, drafts, audit logs, relayed streams and held sandboxes. */
        *helper/trust/*(.text*) *helper/changes/*(.text*) *helper/git/*(.text*)
        *helper/monitor/*(.text*) *helper/probe/*(.text*) *helper/hold/[a-ru]*(.text*)
        *helper/gate_settings.o(.text*) *helper/usage.o(.text*) *helper/quotas.o(.text*)
        *helper/quarantine.o(.text*) *helper/init/trace/*(.text*)
        *libsodium.a:*25519*(.text*) *libsodium.a:*sandy2x*(.text*)
        *libsodium.a:*salsa*(.text*) *libsodium.a:*chacha*(.text*) *libsodium.a:*poly1305*(.text*)
        *libsodium.a:*argon*(.text*) *libsodium.a:*sha*(.text*) *libsodium.a:*compress-[as]*(.text*)
        *libjansson.a:*(.text*) *libmd.a:*(.text*) *helper/plan/stores/java.o(.text*)

        /* What the C library brings along. */
        *libgcc*.a:*(.text*)
        *libc.a:*scanf*(.text*) *libc.a:strto[df]*(.text*) *libc.a:strtold*(.text*)
        *libc.a:printf_fp*(.text*) *libc.a:mul*(.text*) *libc.a:divrem*(.text*)
        *libc.a:*wprintf*(.text*) *libc.a:w[fg]*ops.o(.text*) *libc.a:gconv*(.text*)
        *libc.a:load*(.text*) *libc.a:l10n*(.text*) *libc.a:plural*(.text*) *libc.a:fnmatch*(.text*)
        *libc.a:str?time*(.text*) *libc.a:tz*(.text*) *libc.a:mktime*(.text*)
        *libc.a:res_[ih]*(.text*) *libc.a:if*(.text*) *libc.a:str*case_l-*(.text*)
        *libc.a:strcasecmp_l-*(.text*)
        *libc.a:dl-[cv]*(.text*) *libc.a:dl-open.o(.text*) *libc.a:dl-pr*(.text*)

        /* String functions for processors that are rare by now. */
        *libc.a:str*-sse2*(.text*) *libc.a:str*cmp-sse4*(.text*) *libc.a:*-ssse3*(.text*)
        *libc.a:*-rtm.o(.text*)
    }
}
INSERT AFTER .text;

SECTIONS
{
    .rodata.rare : { *libsodium.a:*25519*(.rodata*) *libc.a:fpioconst.o(.rodata*) }
}
INSERT AFTER .eh_frame;
