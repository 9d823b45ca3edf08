"""A running guest, in software emulation and without a network, driven through its console."""

import base64
import os
import re
import select
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from guests import MatrixError, initramfs, userland
from guests.kernels import Kernel

CPU_COUNT = 2
# The disk is slow on purpose, so that each read is a long wait which an interrupt ends.
DISK = f"driver=null-co,size={64 << 20},read-zeroes=on,latency-ns=20000000,node-name=disk"
EMULATORS = {
    "amd64": ("qemu-system-x86_64 -machine q35 -cpu qemu64", "ttyS0"),
    "arm64": ("qemu-system-aarch64 -machine virt -cpu cortex-a57", "ttyAMA0"),
}
# Lockdep, KASAN, stalls and oopses all print one of these.
WARNING = re.compile(r"BUG:|WARNING:|Oops|Call [Tt]race:|INFO: (task|rcu)")


@dataclass(frozen=True)
class Answer:
    status: int
    data: bytes
    stderr: str

    @property
    def stdout(self) -> str:
        return self.data.decode(errors="replace")


class Machine:
    def __init__(self, kernel: Kernel, qemu: "subprocess.Popen[bytes]", log: TextIO | None):
        assert qemu.stdin and qemu.stdout
        self.kernel = kernel
        self._qemu, self._input, self._output = qemu, qemu.stdin, qemu.stdout.fileno()
        self._unread = bytearray()
        self._console: list[str] = []
        self._log = log
        self._answer("boot")

    @property
    def is_running(self) -> bool:
        return self._qemu.poll() is None

    def run(self, script: str, status: int | None = 0) -> Answer:
        """Runs `sh -e` in /tmp as root, and checks the exit status unless that is None."""
        if not self.is_running:
            raise MatrixError(f"{self.kernel.name} is no longer running")
        self._input.write(base64.b64encode(script.encode()) + b"\n")
        self._input.flush()
        answer = self._answer(script)
        if status not in (None, answer.status):
            raise MatrixError(
                f"exit status {answer.status} from:\n{script}\n{answer.stdout}{answer.stderr}"
            )
        return answer

    def take_warnings(self) -> str:
        """The kernel's log since the last call if it has a warning, and otherwise nothing."""
        log = self.run("dmesg -c").stdout
        if self._log:
            print(log, end="", file=self._log, flush=True)
        return log if WARNING.search(log) else ""

    def _answer(self, script: str) -> Answer:
        deadline = time.monotonic() + self.kernel.timeout_s
        while (line := self._read_line(deadline)) is not None:
            if line.startswith("@ "):
                status, stdout, stderr = line.split(" ")[1:]
                errors = base64.b64decode(stderr).decode(errors="replace")
                return Answer(int(status), base64.b64decode(stdout), errors)
            self._console.append(line)
            if self._log and line:
                print(line, file=self._log, flush=True)
        self._qemu.kill()
        self._qemu.wait()
        console = "\n".join(filter(None, self._console))
        raise MatrixError(f"{self.kernel.name} did not finish:\n{script}\nIts console:\n{console}")

    def _read_line(self, deadline: float) -> str | None:
        while b"\n" not in self._unread:
            readable = select.select([self._output], [], [], max(0, deadline - time.monotonic()))[0]
            if not readable or not (more := os.read(self._output, 1 << 16)):
                return None
            self._unread += more
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode(errors="replace").rstrip("\r")


def qemu_command(kernel: Kernel, files: Path) -> list[str]:
    emulator, console = EMULATORS[kernel.architecture]
    # Defences against side channels, self-tests and the HPET clock only slow an emulator down.
    speed = "mitigations=off cryptomgr.notests tsc=reliable"
    # On a busy host the timer is late for its check at boot, and the kernel would panic.
    parameters = f"console={console} loglevel=1 panic=-1 no_timer_check {speed} {kernel.parameters}"
    # Before 8.1, QEMU's CPU threads can run stale code while an x86 kernel patches its own, as it
    # does to place a probe.
    accelerator = "tcg,thread=single" if kernel.architecture == "amd64" else "tcg"
    return [
        *emulator.split(),
        *("-accel", accelerator),
        *kernel.emulator_options.split(),
        # Without ACPI, a kernel finds one CPU in each socket.
        *f"-smp {CPU_COUNT},sockets={CPU_COUNT} -m 1G -nodefaults -display none -no-reboot".split(),
        *f"-serial stdio -blockdev {DISK} -device virtio-blk-pci,drive=disk".split(),
        *("-kernel", str(kernel.image), "-initrd", str(files), "-append", parameters),
    ]


@contextmanager
def boot(
    kernel: Kernel, scratch: Path, log: TextIO | None = None, with_systemd: bool = False
) -> Iterator[Machine]:
    """`log` gets the console, and what take_warnings() reads."""
    kernel.fetch()
    files = scratch / "initramfs"
    initramfs.write(files, kernel, userland.prepare(kernel.architecture), with_systemd)
    with subprocess.Popen(
        qemu_command(kernel, files),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as qemu:
        try:
            yield Machine(kernel, qemu, log)
        finally:
            qemu.kill()
            files.unlink()
