"""The generated projects that scripts/benchmark times, and the work that it does in each."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
TCG = "HAVE_KVM=no"
# Leaves out the two targets that are delegated to make, which the baselines lack too.
PROOFS = "test-*-[0-9]*"
# Runs the words that follow as a container's default policy would.
FORBID = 'for limit in /proc/sys/user/max_*_namespaces; do echo 0 >$limit; done; exec "$@"'
WITHOUT_NAMESPACES = ("unshare", "-Ur", "sh", "-ec", FORBID, "sh")

MACHINE = "qemu-system-x86_64 -accel tcg -nodefaults -display none -no-reboot -m 16"
EXIT_DEVICE = "-device isa-debug-exit,iobase=0xf4"


def boot_sector(ends: bool) -> bytes:
    """Prints `ok` on the serial port. Then it has QEMU exit with status 33, or idles."""
    says_ok = b"\xba\xf8\x03\xb0o\xee\xb0k\xee"
    ending = b"\xb0\x10\xe6\xf4" if ends else b"\xfb\xf4\xeb\xfd"
    return (says_ok + ending).ljust(510, b"\0") + b"\x55\xaa"


class Project:
    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self.folder, self.options = folder, options
        self.jobs = f"-j{options.jobs}"

    def write(self, name: str, content: str | bytes) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def run(self, *command: str, statuses: tuple[int, ...] = (0,)) -> str:
        """Work that ends in the wrong way has no time worth reporting."""
        result = subprocess.run(command, cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True)
        output = (result.stderr + result.stdout).decode(errors="replace")
        if result.returncode not in statuses:
            sys.exit(f"{output[-4000:]}\nerror: `{' '.join(command)}` gave status {result.returncode}")
        return output

    def bootproof(self, *arguments: str) -> str:
        return self.run(self.options.bootproof, *arguments)

    def megabytes(self, *arguments: str) -> float:
        """The peak resident memory of bootproof or of its largest child."""
        peak = self.folder.with_name("peak")
        self.run("time", "--format=%M", f"--output={peak}", self.options.bootproof, *arguments)
        return int(peak.read_text()) * 1024 / 1e6


class Suite(Project):
    """Many proofs with tiny guests, in the shapes that Makefiles have."""

    def __init__(self, folder: Path, size: int, options: argparse.Namespace) -> None:
        super().__init__(folder, options)
        self.size = size
        subprocess.run([REPOSITORY / "fixtures/suite/generate", folder, "--proofs", str(size)], check=True)
        self.proofs: list[str] = re.findall(r"PROOFS \+= test-(.*)", (folder / "proofs.mk").read_text())
        self.bootproof("refresh")

    def count_boots(self, *flags: str, program: tuple[str, ...] = ()) -> int:
        """Runs every proof, and returns how many were not reused."""
        counts = self.run(*(program or [self.options.bootproof]), "run", *flags, PROOFS, TCG)
        if f"\n{self.size} passed, 0 failed" not in counts:
            sys.exit(f"{counts[-4000:]}\nerror: the run did not pass every proof")
        return self.size - sum(map(int, re.findall(r", (\d+) reused", counts)))

    def run_proofs(self, *flags: str, boots: int, program: tuple[str, ...] = ()) -> None:
        if (found := self.count_boots(*flags, program=program)) != boots:
            sys.exit(f"error: the run booted {found} times, not {boots}")

    def make_proofs(self, jobs: int) -> None:
        # Some fail, because they boot another proof's image.
        goals = [f"test-{proof}" for proof in self.proofs]
        self.run("make", "-k", f"-j{jobs}", TCG, *goals, statuses=(0, 2))

    def forced_builds(self) -> None:
        for proof in self.proofs:
            if proof.startswith(("shared-iso", "submake")):
                self.run("make", f"MANIFEST=manifests/{proof}.manifest", "build/system.iso")

    @cached_property
    def launches(self) -> list[list[str]]:
        """Each proof's command, with an ISO, a disk and logs of its own. Builds the images."""
        self.run("make", self.jobs, *(f"build/{proof}.iso" for proof in self.proofs))
        launches = []
        for proof in self.proofs:
            text = self.bootproof("launch", f"test-{proof}", "--json", TCG)
            for old, new in [
                ("build/system.iso", "iso"),
                ("build/disk.img", "disk"),
                ("{kernel_log}", "kernel"),
                ("{terminal_log}", "terminal"),
            ]:
                text = text.replace(old, f"build/{proof}.{new}")
            launches.append(json.loads(text))
        return launches

    def bare_boots(self, jobs: int = 2) -> None:
        def boot(proof: str, launch: list[str]) -> None:
            if proof.startswith("disk"):
                with (self.folder / f"build/{proof}.disk").open("wb") as disk:
                    disk.truncate(1 << 20)
            # QEMU's own errors have status 1 too, but they print.
            if complaint := self.run(*launch, statuses=(1,)):
                sys.exit(f"error: {proof}: {complaint}")

        with ThreadPoolExecutor(jobs) as pool:
            list(pool.map(boot, self.proofs, self.launches))

    def shell_asserter(self, proof: str, kernel_log: str, statuses: tuple[int, ...] = (0,)) -> None:
        harness = f"tools/qemu-{proof}-smoke.sh"
        self.run(harness, "assert", kernel_log, f"build/{proof}.terminal", "1", statuses=statuses)


class Kernels(Project):
    """Each test compiles the same slow sources with flags of its own, into the same files."""

    TESTS, SOURCES, FUNCTIONS = 4, 6, 150

    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        super().__init__(folder, options)
        self.tests = [f"test-{number}" for number in range(self.TESTS)]
        # What a test writes under /tmp stays in its view.
        self.ccache = tempfile.TemporaryDirectory(dir="/var/tmp")
        body = (
            "(int *a) { int s = 0; for (int i = 0; i < *a; i++) s += a[i] * i % (MODE + 7 + s); return s; }"
        )
        for source in range(self.SOURCES):
            self.write(
                f"{source}.c",
                "".join(f"int f{source}_{n}{body.replace('7', str(n + 1))}\n" for n in range(self.FUNCTIONS)),
            )
        self.write("sector", boot_sector(ends=True))
        boot = f"{MACHINE} {EXIT_DEVICE} -drive file=disk,format=raw,snapshot=on -serial file:log"
        scopes = "".join(f"{test}: MODE = {number}\n" for number, test in enumerate(self.tests))
        objects = " ".join(f"{source}.o" for source in range(self.SOURCES))
        self.write(
            "Makefile",
            f"{scopes}{' '.join(self.tests)}: disk\n"
            f"\ttimeout 20 {boot}; test $$? = 33\n"
            f"\tgrep -q ok log\ndisk: sector {objects}\n\tcat $^ > $@\n"
            "%.o: %.c\n\t$(CC) -O2 -DMODE=$(MODE) -c $< -o $@\n",
        )

    def first_run(self) -> None:
        shutil.rmtree(self.folder / ".bootproof", ignore_errors=True)
        self.bootproof("run", self.jobs)

    def run_with_ccache(self) -> None:
        cache = f"CCACHE_DIR={self.ccache.name}"
        self.run("env", cache, self.options.bootproof, "run", self.jobs, "CC=ccache cc")

    def make_in_copies(self) -> None:
        def make(test: str) -> None:
            copy = self.folder.with_name(f"{self.folder.name}-{test}")
            shutil.copytree(self.folder, copy, ignore=shutil.ignore_patterns(".bootproof"))
            self.run("make", "-C", str(copy), test)
            shutil.rmtree(copy)

        with ThreadPoolExecutor(self.options.jobs) as pool:
            list(pool.map(make, self.tests))


class Scripts(Project):
    """Tests in one script, which share a port and a file and wait out a timeout."""

    TESTS, SECONDS = 8, 3

    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        super().__init__(folder, options)
        self.tests = [f"test-{number}" for number in range(self.TESTS)]
        self.write("disk", boot_sector(ends=False))
        self.write("Makefile", f"{' '.join(self.tests)}:\n\tsh boot.sh\n")
        boot = f"{MACHINE} -drive file=disk,format=raw -gdb tcp:127.0.0.1:26417 -serial file:log"
        self.write("boot.sh", f"timeout {self.SECONDS} {boot}\ntest $? = 124 && grep -q ok log\n")


class CtestFolder(Project):
    """A CMake build folder whose tests each boot once, and are judged by a pattern."""

    TESTS = 16

    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        super().__init__(folder, options)
        self.write("disk", boot_sector(ends=True))
        disk = "-drive file=${CMAKE_SOURCE_DIR}/disk,format=raw,snapshot=on"
        lines = ["cmake_minimum_required(VERSION 3.21)", "project(boots NONE)", "enable_testing()"]
        for number in range(self.TESTS):
            lines.append(f"add_test(NAME boot-{number} COMMAND {MACHINE} {EXIT_DEVICE} {disk} -serial stdio)")
            lines.append(f"set_tests_properties(boot-{number} PROPERTIES PASS_REGULAR_EXPRESSION ^ok)")
        self.write("CMakeLists.txt", "\n".join(lines) + "\n")
        self.run("cmake", "-GNinja", "-Bbuild")

    def run_tests(self, reused: int) -> None:
        output = self.bootproof("-Cbuild", "run")
        if (found := output.count("reused)")) != reused or f"{self.TESTS} passed" not in output:
            sys.exit(f"{output[-4000:]}\nerror: {found} tests were reused, and {reused} should have been")

    def first_run(self) -> None:
        shutil.rmtree(self.folder / "build/.bootproof", ignore_errors=True)
        self.run_tests(reused=0)


class Images(Project):
    """Tests with an image each, beside files that none of them uses."""

    TESTS = 200

    def __init__(self, folder: Path, unrelated: int, options: argparse.Namespace) -> None:
        super().__init__(folder, options)
        self.write("sector", boot_sector(ends=True))
        boot = f"{MACHINE} {EXIT_DEVICE} -drive file=$<,format=raw,snapshot=on -serial file:log"
        tests = " ".join(f"test-{number}" for number in range(self.TESTS))
        self.write(
            "Makefile",
            f"{tests}: test-%: %.img\n\ttimeout 20 {boot}; test $$? = 33\n\tgrep -q ok log\n"
            "%.img: sector\n\tcp $< $@\n",
        )
        for number in range(unrelated):
            source = folder / f"src/{number // 100}/{number}.c"
            source.parent.mkdir(parents=True, exist_ok=True)
            source.touch()

    def first_run(self) -> None:
        for image in self.folder.glob("*.img"):
            image.unlink()
        self.bootproof("run", "--fresh")


class LinuxScripts(Project):
    """Script tests that each boot Debian's kernel, print a line and power off."""

    TESTS = 16

    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        super().__init__(folder, options)
        shutil.copytree(REPOSITORY / "fixtures/linux", folder.with_name("linux"), dirs_exist_ok=True)
        self.tests = [f"test-{number}" for number in range(self.TESTS)]
        self.write("Makefile", f"{' '.join(self.tests)}:\n\tsh boot.sh $@\n")
        self.run("make", "-C", "../linux", "build/vmlinuz", "build/initramfs.cpio")
        images = "-kernel ../linux/build/vmlinuz -initrd ../linux/build/initramfs.cpio"
        line = "console=ttyS0 quiet panic=-1 cryptomgr.notests rdinit=/bin/busybox -- echo $1 passed"
        boot = f'{MACHINE} -m 256 {images} -append "{line}" -serial stdio'
        self.write("boot.sh", f'timeout 120 {boot} | grep "^$1 passed"\n')


class Scenarios(Project):
    """Debian's kernel and busybox from fixtures/linux, with scenarios that each run one command."""

    TESTS = 20

    def __init__(self, folder: Path, options: argparse.Namespace, has_checkpoint: bool) -> None:
        super().__init__(folder, options)
        left_out = shutil.ignore_patterns("build", ".bootproof", "*.toml", "qemu")
        shutil.copytree(REPOSITORY / "fixtures/linux", folder, ignore=left_out)
        (folder / "proofs/qemu").mkdir()
        if not has_checkpoint:
            shared = (folder / "proofs/qemu.markers").read_text()
            self.write("proofs/qemu.markers", shared.replace("checkpoint\n", ""))
        self.edits = 0
        for number in range(self.TESTS):
            self.write_scenario(number)
        self.run("make", "build/initramfs.cpio", os.environ.get("KERNEL", "build/vmlinuz"))

    def write_scenario(self, number: int) -> None:
        self.edits += 1
        lines = f"run 'echo $((1000 + {self.edits}))'\nthen kernel line '{1000 + self.edits}'\n"
        self.write(f"proofs/qemu/{number}.markers", f"include '../qemu.markers'\n{lines}")

    def run_scenarios(self, *arguments: str, resumed: int) -> None:
        output = self.bootproof("run", *arguments)
        if (found := output.count("(resumed")) != resumed or "reused" in output:
            sys.exit(f"{output[-4000:]}\nerror: {found} tests resumed, and {resumed} should have")

    def edit_and_run(self) -> None:
        self.write_scenario(0)
        self.run_scenarios("qemu/0", resumed=1)


class Functions(Project):
    """Tests of a kernel whose code runs only once, so that logging it is as large a share as it can be."""

    TESTS, FUNCTIONS = 16, 500

    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        super().__init__(folder, options)
        header = r".text\n.long 0x1badb002, 0, -0x1badb002\n.globl _start\n_start: mov $0x80000, %esp"
        leave = r"call run\nmov $0x10, %al\nout %al, $0xf4"
        body = "(void) {\nif (sum % 3)\nsum += 5;\nelse\nsum *= 7;\n}\n"
        functions = "".join(f"void f{number}{body}" for number in range(self.FUNCTIONS))
        calls = "".join(f"f{number}();\n" for number in range(self.FUNCTIONS))
        self.write("k.c", f'asm("{header}\\n{leave}");\nunsigned sum;\n{functions}void run() {{\n{calls}}}\n')
        tests = " ".join(f"test-{number}" for number in range(self.TESTS))
        self.write(
            "Makefile",
            f"{tests}: k.elf\n\ttimeout 20 {MACHINE} {EXIT_DEVICE} -kernel $<; test $$? = 33\n"
            "k.elf: k.c\n\t$(CC) -m32 -g -fno-pic -c $<\n\t$(LD) -m elf_i386 -n -Ttext 0x100000 k.o -o $@\n",
        )

    def cover(self) -> None:
        self.bootproof("run", "--coverage=.bootproof/coverage")
        entered = (self.folder / ".bootproof/coverage/total.info").read_text().count(f"FNDA:{self.TESTS},f")
        if entered != self.FUNCTIONS:
            sys.exit(f"error: the coverage shows {entered} functions in every test, not {self.FUNCTIONS}")


class Launches(Project):
    """One script that starts QEMU as often as it is told to."""

    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        super().__init__(folder, options)
        self.write("disk", boot_sector(ends=True))
        self.write("Makefile", "test:\n\tsh boot.sh $(BOOTS)\n")
        boot = f"{MACHINE} {EXIT_DEVICE} -drive file=disk,format=raw -serial file:log"
        self.write("boot.sh", f"for boot in $(seq $1); do {boot}; test $? = 33 || exit 1; done\n")
