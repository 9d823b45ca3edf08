"""A running guest, in software emulation and without a network. init.sh has the protocol."""

import base64
import re
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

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
    def __init__(
        self, kernel: Kernel, qemu: "subprocess.Popen[bytes]", port: socket.socket, console: Path
    ):
        self.kernel = kernel
        self._qemu, self._port, self._console = qemu, port, console
        self._answers = port.makefile("rb")
        port.settimeout(kernel.timeout_s)
        self._answer("boot")

    @property
    def is_running(self) -> bool:
        return self._qemu.poll() is None

    def run(self, script: str, status: int | None = 0) -> Answer:
        """Runs `sh -e` in /tmp as root, and checks the exit status unless that is None."""
        if not self.is_running:
            raise MatrixError(f"{self.kernel.name} is no longer running")
        self._port.sendall(base64.b64encode(script.encode()) + b"\n")
        answer = self._answer(script)
        if status not in (None, answer.status):
            raise MatrixError(
                f"exit status {answer.status} from:\n{script}\n{answer.stdout}{answer.stderr}"
            )
        return answer

    def take_warnings(self) -> str:
        """The kernel's log since the last call if it has a warning, and otherwise nothing."""
        log = self.run("dmesg -c").stdout
        return log if WARNING.search(log) else ""

    def _answer(self, script: str) -> Answer:
        with suppress(TimeoutError, ConnectionError):
            if line := self._answers.readline():
                status, data_size, errors_size = map(int, line.split())
                data, errors = self._answers.read(data_size), self._answers.read(errors_size)
                if (len(data), len(errors)) == (data_size, errors_size):
                    return Answer(status, data, errors.decode(errors="replace"))
        self._qemu.kill()
        self._qemu.wait()
        console = self._console.read_text(errors="replace")
        raise MatrixError(f"{self.kernel.name} did not finish:\n{script}\nIts console:\n{console}")


def qemu_command(kernel: Kernel, files: Path, port_fd: int) -> list[str]:
    emulator, console = EMULATORS[kernel.architecture]
    # Defences against side channels, self-tests and the HPET clock only slow an emulator down.
    speed = "mitigations=off cryptomgr.notests tsc=reliable"
    # On a busy host the timer is late for its check at boot, and the kernel would panic.
    parameters = f"console={console} loglevel=5 panic=-1 no_timer_check {speed} {kernel.parameters}"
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
        # Not a UART: it interrupts for each byte, and PREEMPT_RT then disables its line as faulty.
        *f"-chardev socket,id=port,fd={port_fd} -device virtio-serial-pci,max_ports=2".split(),
        *("-device", "virtserialport,chardev=port"),
        *("-kernel", str(kernel.image), "-initrd", str(files), "-append", parameters),
    ]


@contextmanager
def boot(
    kernel: Kernel, scratch: Path, console: Path | None = None, with_systemd: bool = False
) -> Iterator[Machine]:
    """The kernel's warnings and QEMU's own messages are appended to `console`."""
    kernel.fetch()
    files, console = scratch / "initramfs", console or scratch / "console"
    initramfs.write(files, kernel, userland.prepare(kernel.architecture), with_systemd)
    ours, theirs = socket.socketpair()
    with theirs, console.open("ab") as output:
        qemu = subprocess.Popen(
            qemu_command(kernel, files, theirs.fileno()),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[theirs.fileno()],
        )
    with ours, qemu:
        try:
            yield Machine(kernel, qemu, ours, console)
        finally:
            qemu.kill()
            files.unlink()
