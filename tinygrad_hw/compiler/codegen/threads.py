"""The thread pool of compiled steps. Its threads run only native code, and sleep when there is none.

A job is `task(arguments, begin, end, thread)` over a range of iterations. The range is cut into chunks, which
any thread may claim. The caller therefore never waits for a thread that has not started, and since chunks
share no sums, results do not depend on who ran them. `thread` is below the job's limit on threads, and
differs among the calls that run at once, so it can choose scratch memory.

The protocol
------------
All shared state is in one array of int64. The pool holds one job at a time.

    word        written by           meaning
    threads     `resize`             the limit on threads, with the caller
    busy        callers              1 while a caller owns the pool
    the job     the owner            task, arguments, count, chunks, and team: the number of threads invited
    unclaimed   the owner, claimers  for each chunk, `team` until a thread claims it, and then 0
    done        the owner, claimers  the number of chunks finished
    epoch       the owner            the number of jobs posted
    asleep      a worker, the owner  for each worker, 1 if it needs its lock released to go on

The caller, in `@fork`:
1. Swaps 1 into `busy` (acquire). If it was 1 already, or one thread is enough, the caller runs the whole
   range itself and returns. So callers never wait for each other.
2. Writes the job and clears `done`, and only then sets each chunk's `unclaimed` (release).
3. Adds 1 to `epoch`. For each invited worker it swaps 0 into `asleep`, and if that was 1, releases its lock.
4. Runs `@help`, as thread 0.
5. Yields until `done` equals `chunks` (acquire), which is the barrier, and then clears `busy` (release).

Any thread, in `@help`, tries each chunk once, starting from its own place in the range:
1. If the chunk's `unclaimed` is above its own number, it exchanges that value for 0 (acquire and release).
   Just one thread succeeds.
2. Only that thread, and only now, reads the job. It runs the chunk, and adds 1 to `done` (release).

A worker, in `@work`, polls `epoch`, and runs `@help` if that has changed and its number is below `team`.
After `SPINS` idle polls it sets `asleep` and acquires its lock. The lock is held from the start, and serves
as a semaphore.

Why it is safe
--------------
- Every chunk runs exactly once. The caller tries them all, so a job ends even if no worker ever wakes.
- A claimer sees the job and its input, by the release and acquire on `unclaimed`. The caller sees all the
  output, by those on `done`.
- The job cannot change while a claimed chunk runs, since `done` is then short of `chunks`. So `arguments`
  may lie on the caller's stack.
- A late worker may have read `chunks` and `team` of an earlier job. They only choose which flags it tries.
  Between jobs all flags are 0, so any chunk that it claims belongs to the current job, and the flag says
  whether that job invited it.
- A job that is posted just before a worker sets `asleep` does not wake it. That costs time, and the next job
  wakes it. A release that comes before the acquire is kept by the lock, and the swap allows only one.
- Workers touch no Python object, need no GIL and never exit. After `os.fork`, the child clears every word
  from `busy` on, and starts workers of its own.
"""

from __future__ import annotations

import ctypes
import functools
import os
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.graph import Array
from ...core.parallelism import MAX_THREADS, get_num_threads, on_change
from .. import tuning
from . import native

# The pool is an array of int64. Words that different threads write lie a cache line apart.
FORK, _YIELD, _ACQUIRE, _RELEASE, _THREADS = range(5)
_BUSY, _DONE = 8, 16
_EPOCH, _TASK, _ARGUMENTS, _COUNT, _CHUNKS, _TEAM = range(24, 30)
_UNCLAIMED = 32  # A line for each chunk.
# A line for each worker: asleep, lock, pool, number.
_WORKERS = _UNCLAIMED + 8 * tuning.CHUNKS_PER_THREAD * MAX_THREADS


def _field(name: str, word: int | str) -> str:
    return f"%{name} = getelementptr i64, ptr %pool, i64 {word}"


_RUNTIME = f"""
; Claim and run chunks, starting with this thread's own part, so that it keeps its data in its cache.
define internal void @help(ptr %pool, i64 %me) {{
entry:
  {_field("chunks.at", _CHUNKS)}
  {_field("team.at", _TEAM)}
  {_field("task.at", _TASK)}
  {_field("arguments.at", _ARGUMENTS)}
  {_field("count.at", _COUNT)}
  {_field("done.at", _DONE)}
  {_field("unclaimed", _UNCLAIMED)}
  %guess = load atomic i64, ptr %chunks.at acquire, align 8
  %team = load atomic i64, ptr %team.at acquire, align 8
  %scaled = mul i64 %me, %guess
  %first = udiv i64 %scaled, %team
  br label %try
try:
  %tried = phi i64 [0, %entry], [%tried.next, %next]
  %place = add i64 %first, %tried
  %chunk = urem i64 %place, %guess
  %flag = getelementptr [8 x i64], ptr %unclaimed, i64 %chunk
  %offered = load atomic i64, ptr %flag monotonic, align 8
  %offered.free = icmp ugt i64 %offered, %me
  br i1 %offered.free, label %claim, label %next
claim:
  %outcome = cmpxchg ptr %flag, i64 %offered, i64 0 acq_rel monotonic
  %claimed = extractvalue {{ i64, i1 }} %outcome, 1
  br i1 %claimed, label %run, label %next
run: ; Only a claim makes sure which job is current, so the job is read now.
  %task = load ptr, ptr %task.at
  %arguments = load ptr, ptr %arguments.at
  %count = load i64, ptr %count.at
  %chunks = load atomic i64, ptr %chunks.at monotonic, align 8
  %low = mul i64 %chunk, %count
  %high = add i64 %low, %count
  %begin = udiv i64 %low, %chunks
  %end = udiv i64 %high, %chunks
  call void %task(ptr %arguments, i64 %begin, i64 %end, i64 %me)
  atomicrmw add ptr %done.at, i64 1 release
  br label %next
next:
  %tried.next = add i64 %tried, 1
  %more = icmp ult i64 %tried.next, %guess
  br i1 %more, label %try, label %exit
exit:
  ret void
}}

; Run task(arguments, begin, end, thread) over [0, count), on at most `most` threads.
define void @fork(ptr %pool, ptr %task, ptr %arguments, i64 %count, i64 %most) {{
entry:
  {_field("threads.at", _THREADS)}
  {_field("busy.at", _BUSY)}
  %threads = load atomic i64, ptr %threads.at monotonic, align 8
  %team = call i64 @llvm.umin.i64(i64 %threads, i64 %most)
  %several = icmp ugt i64 %team, 1
  br i1 %several, label %take, label %alone
take: ; If another caller has the pool, the cores are in use anyway.
  %was.busy = atomicrmw xchg ptr %busy.at, i64 1 acquire
  %taken = icmp eq i64 %was.busy, 0
  br i1 %taken, label %post, label %alone
alone:
  call void %task(ptr %arguments, i64 0, i64 %count, i64 0)
  ret void
post:
  {_field("task.at", _TASK)}
  {_field("arguments.at", _ARGUMENTS)}
  {_field("count.at", _COUNT)}
  {_field("chunks.at", _CHUNKS)}
  {_field("team.at", _TEAM)}
  {_field("done.at", _DONE)}
  {_field("epoch.at", _EPOCH)}
  {_field("unclaimed", _UNCLAIMED)}
  {_field("workers", _WORKERS)}
  {_field("release.at", _RELEASE)}
  {_field("yield.at", _YIELD)}
  %fine = mul i64 %team, {tuning.CHUNKS_PER_THREAD}
  %worthwhile = call i64 @llvm.umin.i64(i64 %fine, i64 %most)
  %chunks = call i64 @llvm.umin.i64(i64 %worthwhile, i64 %count)
  store ptr %task, ptr %task.at
  store ptr %arguments, ptr %arguments.at
  store i64 %count, ptr %count.at
  store atomic i64 %chunks, ptr %chunks.at monotonic, align 8
  store atomic i64 %team, ptr %team.at monotonic, align 8
  store atomic i64 0, ptr %done.at monotonic, align 8
  br label %offer
offer:
  %chunk = phi i64 [0, %post], [%chunk.next, %offer]
  %flag = getelementptr [8 x i64], ptr %unclaimed, i64 %chunk
  store atomic i64 %team, ptr %flag release, align 8
  %chunk.next = add i64 %chunk, 1
  %more.chunks = icmp ult i64 %chunk.next, %chunks
  br i1 %more.chunks, label %offer, label %announce
announce:
  atomicrmw add ptr %epoch.at, i64 1 seq_cst
  br label %visit
visit:
  %worker = phi i64 [1, %announce], [%worker.next, %visited]
  %asleep.at = getelementptr [8 x i64], ptr %workers, i64 %worker
  %was.asleep = atomicrmw xchg ptr %asleep.at, i64 0 seq_cst
  %is.asleep = icmp ne i64 %was.asleep, 0
  br i1 %is.asleep, label %wake, label %visited
wake:
  %lock.at = getelementptr i64, ptr %asleep.at, i64 1
  %lock = load ptr, ptr %lock.at
  %release = load ptr, ptr %release.at
  call void %release(ptr %lock)
  br label %visited
visited:
  %worker.next = add i64 %worker, 1
  %more.workers = icmp ult i64 %worker.next, %team
  br i1 %more.workers, label %visit, label %join
join:
  call void @help(ptr %pool, i64 0)
  br label %wait
wait:
  %done = load atomic i64, ptr %done.at acquire, align 8
  %finished = icmp eq i64 %done, %chunks
  br i1 %finished, label %exit, label %pause
pause:
  %yield = load ptr, ptr %yield.at
  call i32 %yield()
  br label %wait
exit:
  store atomic i64 0, ptr %busy.at release, align 8
  ret void
}}

; A worker's whole life. It is given its own line of the pool.
define void @work(ptr %asleep.at) {{
entry:
  %lock.at = getelementptr i64, ptr %asleep.at, i64 1
  %pool.at = getelementptr i64, ptr %asleep.at, i64 2
  %me.at = getelementptr i64, ptr %asleep.at, i64 3
  %lock = load ptr, ptr %lock.at
  %pool = load ptr, ptr %pool.at
  %me = load i64, ptr %me.at
  {_field("epoch.at", _EPOCH)}
  {_field("team.at", _TEAM)}
  {_field("yield.at", _YIELD)}
  {_field("acquire.at", _ACQUIRE)}
  %yield = load ptr, ptr %yield.at
  %acquire = load ptr, ptr %acquire.at
  br label %poll
poll:
  %seen = phi i64 [0, %entry], [%epoch, %run], [%epoch, %pause], [%epoch, %sleep]
  %idle = phi i64 [0, %entry], [0, %run], [%idle.next, %pause], [0, %sleep]
  %epoch = load atomic i64, ptr %epoch.at acquire, align 8
  %team = load atomic i64, ptr %team.at monotonic, align 8
  %new = icmp ne i64 %epoch, %seen
  %invited = icmp ult i64 %me, %team
  %wanted = and i1 %new, %invited
  br i1 %wanted, label %run, label %pause
run:
  call void @help(ptr %pool, i64 %me)
  br label %poll
pause:
  call i32 %yield()
  %idle.next = add i64 %idle, 1
  %keeps.spinning = icmp ult i64 %idle.next, {tuning.SPINS}
  br i1 %keeps.spinning, label %poll, label %sleep
sleep: ; A job that is posted just now is simply done without this thread.
  store atomic i64 1, ptr %asleep.at seq_cst, align 8
  call i32 %acquire(ptr %lock, i32 1)
  br label %poll
}}

declare i64 @llvm.umin.i64(i64, i64)
"""

_lock = threading.Lock()


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def pool() -> Array:
    """The one pool of this process, for programs to pass to its `fork`."""
    words, resize = _create_pool()
    resize()  # The CPU affinity may have changed since the last program.
    return words


@functools.cache
def _create_pool() -> tuple[Array, Callable[[], None]]:
    memory = np.zeros(_WORKERS + 8 * MAX_THREADS + 8, np.int64)
    words = memory[-memory.ctypes.data % 64 // 8 :]  # From the first whole cache line on.
    library, python = native.load(_RUNTIME, native.host()), ctypes.pythonapi
    python.Py_IncRef(ctypes.py_object((library, words)))  # The threads outlive the interpreter's clean-up.
    yield_core = ctypes.CDLL("kernel32").SwitchToThread if os.name == "nt" else ctypes.CDLL(None).sched_yield
    functions = (
        library.function("fork"),
        yield_core,
        python.PyThread_acquire_lock,
        python.PyThread_release_lock,
    )
    words[FORK : _RELEASE + 1] = list(map(_address, functions))
    allocate_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", python))
    work = library.function("work")

    def resize() -> None:
        """Start the threads that are missing. CPython's own C functions for that work on every system."""
        with _lock:
            count = get_num_threads()
            for number in range(1, count):
                line = words[_WORKERS + 8 * number :][:4]
                if not line[1]:
                    lock = ctypes.c_void_p(allocate_lock())
                    python.PyThread_acquire_lock(lock, 1)
                    line[:] = 0, _address(lock), words.ctypes.data, number
                    python.PyThread_start_new_thread(work, ctypes.c_void_p(line.ctypes.data))
            words[_THREADS] = count

    def after_fork() -> None:
        """The child has none of the threads, so a fork need not wait for the lock: it starts afresh."""
        global _lock
        _lock = threading.Lock()
        words[_BUSY:] = 0
        resize()

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=after_fork)
    on_change.append(resize)
    return words, resize
