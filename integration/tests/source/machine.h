/* How kernel.c starts, prints, waits and ends on each machine. Only x86 can end. */
#if defined __i386__ || defined __x86_64__
#define JUMP "jmp"
#define IDLE "mov $-1, %al; out %al, $0x21; out %al, $0xa1; 1: sti; hlt; jmp 1b"
#define put(character) __asm__ volatile("outb %0, %1" ::"a"((char)(character)), "d"((short)0x3f8))
#define finish() __asm__ volatile("outb %0, $0xf4" ::"a"((char)0x10))
APART void halt(void) { __asm__ volatile("1: cli; hlt; jmp 1b"); }
#else
#define IDLE "1: wfi; nop; " JUMP " 1b"
#define put(character) (*(volatile char *)UART = (character))
#define finish() __asm__ volatile(SPIN)
#endif

#define SPIN "1: " JUMP " 1b"
#define MULTIBOOT ".text\n.code32\n.align 4\n.long 0x1badb002, 0, -0x1badb002\n.globl _start\n_start: mov $0x80000, %esp\n"

#if defined __i386__
__asm__(MULTIBOOT "call kernel_main\n");
#elif defined __x86_64__
/* Maps the first 2 MB, and enters long mode. */
__asm__(MULTIBOOT "mov $0x20000, %edi; mov %edi, %cr3; xor %eax, %eax; mov $3072, %ecx; cld; rep stosl\n"
        "movl $0x21003, 0x20000; movl $0x22003, 0x21000; movl $0x83, 0x22000\n"
        "mov $0x20, %eax; mov %eax, %cr4; mov $0xc0000080, %ecx; rdmsr; or $0x100, %eax; wrmsr\n"
        "mov $0x80000011, %eax; mov %eax, %cr0; lgdt 2f; ljmp $8, $3f\n"
        "1: .quad 0, 0x00209a0000000000\n2: .word 15\n.long 1b\n.code64\n3: call kernel_main\n");
APART void stray(void) { *(volatile char *)0x400000 = 1; }
#elif defined __riscv
#define JUMP "j"
#define UART 0x10000000
/* Every hart but the first waits. */
__asm__(".text\n.globl _start\n_start: .insn i 0x73, 2, t0, zero, -236\nbnez t0, park\n"
        "auipc sp, 0x100\ncall kernel_main\npark: wfi\nnop\nj park\n");
#elif defined __thumb__
#define JUMP "b"
#define UART 0x4000c000
__asm__(".text\n.globl _start\n_start: .word 0x20008000, kernel_main\n");
#else
#define JUMP "b"
#define UART 0x09000000
__asm__(".text\n.globl _start\n_start: mov sp, #0x41000000\nbl kernel_main\n");
#endif
