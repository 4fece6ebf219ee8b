"""Calls during the capture of a CUDA graph. `driver.capture` fails if anything invalidates it."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from standin_arrays import DLPackArray, InterfaceArray
from standin_programs import TABLE, X, download, live_memory, look_up, make_scale

import fuser
from fuser.errors import DeviceError
from fuser.runtime import holding

LIBRARIES = pytest.mark.parametrize("library", ["torch", "cupy", "interface"], indirect=True)


def replay(driver, graph, stream):
    graph.launch(driver.stream(stream, 0))


@LIBRARIES
@pytest.mark.parametrize("warm", [False, True])
def test_a_call_can_be_captured_and_replayed(driver, library, warm):
    scale, x = make_scale(kernels=2), library.upload(X)
    if warm:
        scale(x, 2.0)
    with driver.capture(library.stream) as graph:
        result = scale(x, 2.0)
    for values in (X + 5, -X):
        library.overwrite(x, values)
        replay(driver, graph, library.stream)
        np.testing.assert_array_equal(download(result), values * 4 + 3)


@LIBRARIES
def test_a_replay_touches_no_later_array(driver, library):
    scale, x = make_scale(kernels=2), library.upload(X)
    scale(x, 1.0)
    with driver.capture(library.stream) as graph:
        result = scale(scale(x, 1.0), 1.0)
    bystanders = [library.upload(-X) for _ in range(4)]
    replay(driver, graph, library.stream)
    np.testing.assert_array_equal([download(each) for each in (result, *bystanders)], [X + 4, *[-X] * 4])


@pytest.mark.parametrize("library", ["torch", "interface"], indirect=True)
def test_a_graph_keeps_its_program_for_as_long_as_it_lives(driver, library):
    x = library.upload(X)

    def modules_after_another_load():
        gc.collect()
        make_scale()(x, 1.0)
        live_memory(driver)
        return driver.modules

    with driver.capture(library.stream) as graph:
        result = make_scale()(x, 2.0)
    module = max(driver.modules)
    assert module in modules_after_another_load()
    replay(driver, graph, library.stream)
    np.testing.assert_array_equal(download(result), X * 2 + 1)
    graph.destroy()
    holding.release_finished()
    assert module not in modules_after_another_load()


@LIBRARIES
def test_an_index_check_is_deferred_in_a_graph(driver, library):
    jitted, table, ids = fuser.jit(look_up), library.upload(TABLE), library.upload([3, 4])
    jitted(table, ids)
    with driver.capture(library.stream) as graph:
        result = jitted(table, ids)
    library.overwrite(ids, np.array([3, 12]))
    replay(driver, graph, library.stream)
    np.testing.assert_array_equal(download(result), TABLE[[3, 9]])
    with pytest.raises(IndexError, match=r"an earlier call .* index 12"):
        jitted(table, library.upload([1, 2]))
    np.testing.assert_array_equal(download(jitted(table, library.upload([1, 2]))), TABLE[[1, 2]])


@pytest.mark.parametrize("blocking", [False, True])
def test_results_and_programs_may_be_dropped_during_a_capture(driver, blocking):
    stream = driver.create_stream(blocking=blocking)
    scale, dropped = make_scale(), make_scale()
    x, on_legacy = InterfaceArray.upload(X, stream=stream), InterfaceArray.upload(X)
    results = [dropped(x, 2.0), dropped(on_legacy, 2.0)]
    addresses = {result.address for result in results}
    with driver.capture(stream):
        del results, dropped
        gc.collect()
        scale(x, 2.0)
    scale(x, 2.0)
    assert not addresses & live_memory(driver)


def test_calls_on_other_streams_and_threads_leave_a_capture_alone(driver, cupy):
    jitted = fuser.jit(look_up)

    def call():
        table, ids = cupy.ndarray.upload(TABLE), cupy.ndarray.upload([3, 4])
        return [jitted(TABLE, np.array([3, 4])), *(download(jitted(table, ids)) for _ in range(2))]

    with driver.capture(driver.create_stream()), ThreadPoolExecutor(1) as pool:
        np.testing.assert_array_equal([pool.submit(call).result(), call()], [[TABLE[[3, 4]]] * 3] * 2)


def test_an_array_from_before_the_capture_may_be_on_any_stream(driver):
    stream = driver.create_stream(blocking=True)
    x, weights = InterfaceArray.upload(X, stream=stream), InterfaceArray.upload(X)
    with driver.capture(stream) as graph:
        result = fuser.jit(np.multiply)(x, weights)
    replay(driver, graph, stream)
    np.testing.assert_array_equal(download(result), X * X)


def test_what_a_graph_cannot_hold_is_refused(driver):
    stream, add = driver.create_stream(blocking=True), fuser.jit(np.add)
    x, elsewhere = (InterfaceArray.upload(X, stream=each) for each in (stream, driver.create_stream()))
    total, on_legacy = fuser.jit(np.sum)(x), DLPackArray.upload(X)
    calls = {
        "copy host arrays": lambda: add(x, X),
        "use the default stream": lambda: add(on_legacy, 1.0),
        "take arrays of that stream": lambda: add(elsewhere, x),
        "wait for a result that is a Python number": lambda: fuser.jit(lambda x, k: 2 * k)(x, 1.0),
        "read an element": total.item,
    }
    with driver.capture(stream) as graph:
        for message, call in calls.items():
            with pytest.raises(
                DeviceError, match=f"while a CUDA graph is being captured, fuser cannot {message}"
            ):
                call()
    assert not graph.work


@LIBRARIES
def test_a_counted_loop_is_captured_and_a_while_loop_refused(driver, library):
    def shift(x):
        for _ in range(20):
            x[1:] = x[:-1]

    x = library.upload(X)
    halve = fuser.jit(lambda x: fuser.while_loop(lambda x: x.max() > 1, lambda x: x / 2, x))
    with driver.capture(library.stream) as graph:
        fuser.jit(shift)(x)
        with pytest.raises(fuser.FuserError, match="wait for the condition of a while_loop"):
            halve(x)
    replay(driver, graph, library.stream)
    np.testing.assert_array_equal(download(x)[20:], X[:-20])
