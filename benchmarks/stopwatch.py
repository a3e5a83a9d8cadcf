"""`stopwatch.py FILE COMMAND...` writes the command's seconds, CPU seconds and peak MB to FILE.

Linux counts a parent's memory towards its child's peak, so the parent has to be this small process.
"""

import os
import sys
import time

if __name__ == "__main__":
    file, *command = sys.argv[1:]
    start = time.perf_counter()
    _, status, used = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    with open(file, "w") as output:  # noqa: PTH123
        print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, file=output)
    sys.exit(os.waitstatus_to_exitcode(status))
