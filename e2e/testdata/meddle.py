"""Does seeded random things to the files in a folder.

meddle.py FOLDER [links] [large] [attributes] [counts] reads lines, and answers each:

    a number   that seed's operations
    release    end the mappings, as the end of the process would
    list       describe the folder

The same lines give the same files on any file system.
"""

import contextlib
import ctypes
import errno
import hashlib
import mmap
import os
import random
import shutil
import stat
import sys

NAMES = [b"a", b"b", b"c", b"d", b"\xff *\n"]
LONG_AGO = 10**18  # a time before this was set, and not taken from a clock
PAGE = 4096
HOLE = 8 << 20

libc = ctypes.CDLL(None, use_errno=True)
libc.mmap.restype = ctypes.c_void_p
libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]
libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]

abilities = sys.argv[2:]
mappings = []
dice = random.Random()


def kind(path):
    return stat.S_IFMT(os.lstat(path).st_mode) if os.path.lexists(path) else None


def pick():
    path = dice.choice(NAMES)
    while kind(path) == stat.S_IFDIR and dice.random() < 0.7:
        path += b"/" + dice.choice(NAMES)
    return path


def everything(folder=b""):
    for name in sorted(os.listdir(folder or b".")):
        yield folder + name
        if kind(folder + name) == stat.S_IFDIR:
            yield from everything(folder + name + b"/")


def existing(*kinds):
    return dice.choice([path for path in everything() if not kinds or kind(path) in kinds] or [None])


@contextlib.contextmanager
def opened(path):
    fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o644)
    yield fd
    os.close(fd)


def write():
    if kind(path := pick()) in (None, stat.S_IFREG):
        with opened(path) as fd:
            os.pwrite(fd, dice.randbytes(dice.randint(1, 5000)), dice.randrange(2) * dice.randrange(8000))


def leave_hole():
    if "large" in abilities and (path := existing(stat.S_IFREG)):
        with opened(path) as fd:
            os.pwrite(fd, b"far", HOLE + dice.randrange(9000))


def truncate():
    if path := existing(stat.S_IFREG):
        with opened(path) as fd:
            os.ftruncate(fd, dice.randint(1, 9000))  # never to nothing, or a mapping would fault
            os.pwrite(fd, b"t", 0)  # kernels differ on whether keeping the size changes the time


def make_folder():
    if kind(path := pick()) is None:
        os.mkdir(path)


def make_symlink():
    if kind(path := pick()) is None:
        os.symlink(b"../" + dice.choice(NAMES), path)


def make_link():
    if "links" in abilities and (source := existing(stat.S_IFREG)) and kind(path := pick()) is None:
        os.link(source, path)


def rename():
    source, target = existing(), pick()
    if not source or (target + b"/").startswith(source + b"/"):
        return
    if kind(target) and os.path.samestat(os.lstat(source), os.lstat(target)):
        return  # that does nothing, but gVisor would take the first name to be gone
    if kind(target) is None or stat.S_IFDIR not in (kind(source), kind(target)):
        try:
            os.rename(source, target)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            move(source, target)


def move(source, target):
    """Renames a folder that a rootless overlay cannot, as it is in a lower layer."""
    was = os.lstat(source)
    os.mkdir(target)
    for name in os.listdir(source):
        inner = source + b"/" + name
        (move if kind(inner) == stat.S_IFDIR else os.rename)(inner, target + b"/" + name)
    shutil.copystat(source, target)
    os.utime(target, ns=(was.st_atime_ns, was.st_mtime_ns))
    os.rmdir(source)


def remove():
    if path := existing():
        (shutil.rmtree if kind(path) == stat.S_IFDIR else os.unlink)(path)


def change_mode():
    if path := existing(stat.S_IFREG, stat.S_IFDIR):
        os.chmod(path, 0o700 | dice.randrange(0o100) | dice.choice([0, stat.S_ISVTX]))


def change_time():
    # Whether a write through a mapping changes the time is up to the kernel.
    if not mappings and (path := existing(stat.S_IFREG, stat.S_IFDIR)):
        os.utime(path, ns=(1, dice.randrange(LONG_AGO)))


def change_attribute():
    if "attributes" in abilities and (path := existing(stat.S_IFREG, stat.S_IFDIR)):
        name = dice.choice(["user.one", "user.two"])
        if name in os.listxattr(path) and dice.random() < 0.5:
            os.removexattr(path, name)
        else:
            os.setxattr(path, name, dice.randbytes(dice.randint(1, 9)))


def map_file():
    """Keeps no descriptor, which Python's own mmap would."""
    if len(mappings) < 3 and (path := existing(stat.S_IFREG)):
        with opened(path) as fd:
            os.pwrite(fd, b"m", 0)
            mappings.append(libc.mmap(None, PAGE, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED, fd, 0))


def write_mapping():
    if mappings:
        ctypes.memset(dice.choice(mappings), dice.randrange(256), 1)


def unmap():
    if mappings:
        libc.munmap(mappings.pop(0), PAGE)


OPERATIONS = [write] * 5 + [make_folder, rename, write_mapping] * 3 + [change_time, make_link, unmap] * 2
OPERATIONS += [leave_hole, truncate, make_symlink, remove, change_mode, change_attribute, map_file]


def describe(path):
    status = os.lstat(path)
    facts = [path, oct(status.st_mode), status.st_mtime_ns if status.st_mtime_ns < LONG_AGO else "recent"]
    if stat.S_ISLNK(status.st_mode):
        return facts + [os.readlink(path)]
    if stat.S_ISREG(status.st_mode):
        with open(path, "rb") as file:
            data = file.read()
        facts += [len(data), hashlib.sha256(data).hexdigest()[:12]]
        if "counts" in abilities:
            # An overlay's copy-up fills up to a megabyte after each stretch of data.
            facts += [f"{status.st_nlink} names", "sparse" if status.st_blocks * 512 < HOLE // 2 else "filled"]
    if "attributes" in abilities:
        facts += [(name, os.getxattr(path, name)) for name in sorted(os.listxattr(path)) if name.startswith("user.")]
    return facts


os.umask(0o022)
os.makedirs(sys.argv[1], exist_ok=True)
os.chdir(sys.argv[1])
for line in map(str.strip, sys.stdin):
    if line == "list":
        for entry in everything():
            print(*describe(entry))
    elif line == "release":
        while mappings:
            unmap()
    else:
        dice.seed(int(line))
        for _ in range(dice.randint(1, 25)):
            dice.choice(OPERATIONS)()
        print(f"did {line}.", flush=True)
