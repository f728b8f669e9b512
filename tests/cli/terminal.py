"""Runs a program as a user's terminal would."""
import fcntl
import os
import pty
import struct
import subprocess
import termios


def drain(ours):
    text = b""
    try:
        while chunk := os.read(ours, 65536):
            text += chunk
    except OSError:  # the other end has closed
        pass
    os.close(ours)
    return text.decode()


def run_on_terminal(command, columns=80, errors_too=False, **options):
    """Returns the exit status, and what was printed."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs if errors_too else None,
                          **options) as process:
        os.close(theirs)
        text = drain(ours)
    return process.returncode, text
