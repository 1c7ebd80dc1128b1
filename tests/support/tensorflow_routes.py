"""The ways to run a TensorFlow scatter. Each takes an op's name and cases, and gives results."""

import functools

import tensorflow as tf

import strew


def _function(name, module=tf):
    return getattr(module, f"tensor_scatter_nd_{name}")


def _scatter(name):
    def scatter(x, indices, updates):
        return _function(name)(x, indices, updates)

    return scatter


def _types(case):
    return tuple(array.dtype.name for array in case)


def eager(name, cases):
    return [_function(name)(*case).numpy() for case in cases]


def eager_v1(name, cases):
    return [_function(name, tf.compat.v1)(*case).numpy() for case in cases]


def _traced(name, shapes_of, cases):
    @functools.cache
    def trace(types, shapes):
        specs = [tf.TensorSpec(shape, dtype) for dtype, shape in zip(types, shapes, strict=True)]
        return tf.function(_scatter(name), specs, autograph=False)

    return [trace(_types(case), shapes_of(case))(*case).numpy() for case in cases]


def unknown_dimensions(name, cases):
    return _traced(name, lambda case: tuple((None,) * array.ndim for array in case), cases)


def unknown_rank(name, cases):
    return _traced(name, lambda case: (None, None, None), cases)


def session(name, cases):
    with tf.Graph().as_default(), tf.compat.v1.Session() as running:
        feeds, outputs = {}, []
        for case in cases:
            inputs = [tf.compat.v1.placeholder(array.dtype, array.shape) for array in case]
            feeds.update(zip(inputs, case, strict=True))
            outputs.append(_function(name, tf.compat.v1)(*inputs))
        return running.run(outputs, feeds)


def save(name, cases, folder):
    model = tf.Module()
    model.scatter = tf.function(_scatter(name), autograph=False)
    for types in set(map(_types, cases)):
        model.scatter.get_concrete_function(*(tf.TensorSpec(None, dtype) for dtype in types))
    tf.saved_model.save(model, str(folder))


def saved_model(folder, cases):
    model = tf.saved_model.load(str(folder))
    return [model.scatter(*map(tf.constant, case)).numpy() for case in cases]


def jit_compiled(name, cases):
    function = tf.function(_scatter(name), jit_compile=True)
    return [function(*case).numpy() for case in cases]


def with_policy(name, cases):
    """A case ends with its `bad_indices_policy`. A refusal gives its error's class and text."""
    raw_op = getattr(tf.raw_ops, f"TensorScatter{name.title()}")
    results = []
    for x, indices, updates, policy in cases:
        try:
            result = raw_op(tensor=x, indices=indices, updates=updates, bad_indices_policy=policy)
        except tf.errors.OpError as error:
            results.append((type(error).__name__, error.message))
        else:
            results.append(result.numpy())
    return results


def gradients(name, cases):
    results = []
    for x, indices, updates in cases:
        inputs = [tf.constant(x), tf.constant(updates)]
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            loss = tf.reduce_sum(_function(name)(inputs[0], indices, inputs[1]) ** 2)
        results += [gradient.numpy() for gradient in tape.gradient(loss, inputs)]
    return results


def chained(name, cases):
    """The second scatter may take over the first's memory; the others' inputs are needed again."""

    @tf.function(autograph=False)
    def chain(x, indices, updates):
        twice = _function(name)(_function(name)(x, indices, updates), indices, updates * 2)
        return x, twice, _function(name)(twice, indices, updates * 3)

    return [result.numpy() for case in cases for result in chain(*map(tf.constant, case))]


def run_then_register(name, cases):
    """Leaves the stock kernels in TensorFlow's cache, as a program that registers late does."""
    eager(name, cases)
    return counted(eager, name, cases)


def counted(route, *arguments):
    """Register the kernels for good, and return a route's results and the executions it took."""
    report = strew.frameworks.tensorflow.register_kernels()
    return route(*arguments), report.calls
