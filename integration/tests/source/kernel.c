/* A kernel for x86, Arm and RISC-V. It prints a line, and then does what -DBUG names. Tests name its line numbers. */
#define APART __attribute__((noinline, noclone, used))
typedef unsigned long word;
#include "machine.h"

volatile int locked = 1, zero, steps;

APART void print(const char *text) { while (*text) put(*text++); }

APART void print_address(word address) {
    print("0x");
    for (int shift = 28; shift >= 0; shift -= 4) put("0123456789abcdef"[address >> shift & 15]);
    print("\n");
}

static inline __attribute__((always_inline)) void acquire(void) {
    __asm__ volatile(SPIN);
}

APART void spin(void) {
    acquire();
    steps++;
}

APART void idle(void) {
    __asm__ volatile(IDLE);
}

APART void divide(void) {
    steps = 100 / zero;
}

APART void panic(void) {
    print("PANIC: out of luck\n");
    __asm__ volatile(SPIN);
}

APART void give_up(void) {
    panic();
    steps++;
}

APART void report(void) {
    print("exception at pc="), print_address((word)divide);
    print("backtrace:\n"), print_address((word)__builtin_return_address(0)), print_address((word)spin + 2);
    finish();
}

APART void chatter(void) {
    for (;;) if (++steps % 100000 == 0) print("still here\n");
}

APART void pass(void) {
    if (zero)
        print("never\n");
    print("all done\n");
    finish();
}

APART void kernel_main(void) {
    print("booting\n");
    BUG();
    steps++;
}

APART void inner(void) {
    spin();
    steps++;
}

/* It leaves no frame. */
APART __attribute__((optimize("O2"))) void tail(void) { steps++, inner(); }

APART void outer(void) {
    tail();
    steps++;
}

/* It comes to `inner` with the return address of the call before. */
APART void leap(void) {
    print("leaping\n");
    __asm__ volatile(JUMP " inner");
}
