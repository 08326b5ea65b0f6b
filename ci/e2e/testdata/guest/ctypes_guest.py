"""Loads the runtime through ctypes, with worker processes forked before and after."""
import ctypes
import multiprocessing
import os
import sys
import threading


def load():
    hsa = ctypes.CDLL("libhsa-runtime64.so.1")
    assert hsa.hsa_init() == 0
    return hsa


def first_global_region(hsa):
    regions = []
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint64, ctypes.c_void_p)
    on_region = callback(lambda region, _: regions.append(region) or 0)
    on_agent = callback(lambda agent, _: hsa.hsa_agent_iterate_regions(ctypes.c_uint64(agent), on_region, None))
    assert hsa.hsa_iterate_agents(on_agent, None) == 0
    return ctypes.c_uint64(regions[0])


def work():
    hsa, buffer, sent = load(), ctypes.c_void_p(), b"x" * 200
    assert hsa.hsa_memory_allocate(first_global_region(hsa), ctypes.c_size_t(100), ctypes.byref(buffer)) == 0
    assert hsa.hsa_memory_copy(buffer, sent, ctypes.c_size_t(100 + ("GUEST_BUG" in os.environ))) == 0
    assert ctypes.string_at(buffer, 100) == sent[:100]
    assert hsa.hsa_memory_free(buffer) == 0
    print("worked", flush=True)


def in_child(function):
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    child.join()
    if child.exitcode:
        sys.exit(child.exitcode)


if sys.argv[1] == "fork_first":
    in_child(work)
else:
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    in_child(lambda: [bytes(1 << 20) for _ in range(100)])
