"""Says whether glibc's backtrace(), called from a compiled loop, passes generated code."""
import ctypes

libc = ctypes.CDLL(None)
frames = (ctypes.c_void_p * 100)()
symbol = (ctypes.c_void_p * 4)()


def loop():
    for _ in range(20000):
        count = libc.backtrace(frames, len(frames))
    return count


in_files = [libc.dladdr(ctypes.c_void_p(pc), symbol) for pc in frames[:loop()]]
print("absent" if all(in_files) else "passed" if in_files[-1] else "stopped")
