// Prints a line, and spins two calls deep. Tests name its line numbers.
    .globl _start
_start:
    mov x0, 0x41000000
    mov sp, x0
    mov x0, 0x09000000
    mov w1, 'x'
    strb w1, [x0]
    bl outer
outer:
    .cfi_startproc
    str x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset 30, -16
    bl spin
    .cfi_endproc
spin:
    .cfi_startproc
    b spin
    .cfi_endproc
