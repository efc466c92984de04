"""Random whole kernels against the interpreter. They find the shapes of code that we or a driver get wrong."""

KERNELS_PER_TEST = 20


def pytest_generate_tests(metafunc):
    if "seeds" in metafunc.fixturenames:
        option = metafunc.config.getoption
        seeds = range(
            option("first_seed"), option("first_seed") + (option("kernels") or (600 if option("full") else 100))
        )
        batches = [seeds[at : at + KERNELS_PER_TEST] for at in range(0, len(seeds), KERNELS_PER_TEST)]
        metafunc.parametrize("seeds", batches, ids=lambda batch: f"{batch[0]}-{batch[-1]}")


def test_random_kernels_give_the_interpreters_output(check_random, seeds):
    check_random("kernels", seeds[0], len(seeds))
