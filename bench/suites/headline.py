"""Fitting: the headline rows."""

from collections.abc import Iterator
from functools import partial

from bench import Job
from bench.data import fashion_mnist, flights, synthetic
from bench.peers import both_carts, dtree_cart, held_out, held_out_auc, lightgbm_tree


def jobs() -> Iterator[Job]:
    two_classes = partial(synthetic, 1_000_000, 28)
    depth_10 = both_carts(max_depth=10) | {"LightGBM": lightgbm_tree(10)}
    fit = partial(Job, figures=held_out, memory=True, slow_seconds=5)
    yield fit(
        "1M x 28, two classes, depth 10",
        two_classes,
        depth_10,
        {"scikit-learn": 50, "LightGBM": 3},
        max_bytes=lambda data: 1.5 * data.X.nbytes,
    )
    yield fit("1M x 28, two classes, fully grown", two_classes, both_carts(), {"scikit-learn": 40})
    yield fit(
        "1M x 28, regression, depth 10",
        partial(synthetic, 1_000_000, 28, None),
        depth_10,
        {"scikit-learn": 30, "LightGBM": 2},
    )
    yield fit(
        "Fashion-MNIST, depth 12", fashion_mnist, both_carts(max_depth=12), {"scikit-learn": 15}
    )
    yield fit(
        "flights with categories, depth 10",
        partial(flights, categorical=True),
        {
            "dtree": dtree_cart(max_depth=10, min_samples_leaf=50),
            "LightGBM": lightgbm_tree(10, min_data_in_leaf=50),
        },
        {"LightGBM": 2},
        figures=held_out_auc,
    )
