pytest_plugins = ["tests.gpu"]  # for bench/ as well as tests/
