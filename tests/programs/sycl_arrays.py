"""dpnp against NumPy: kernels from DPC++, on each kind of unified shared memory, through Intel's SYCL runtime."""

import dpctl
import dpnp
import numpy as np

device = dpctl.select_default_device()
assert device.sycl_platform.name == "Clinker" and device.sub_group_sizes[-1] >= 8
kinds = [kind for kind in ("device", "shared", "host") if getattr(device, f"has_aspect_usm_{kind}_allocations")]
values = np.random.default_rng(0).integers(-100, 100, (37, 53), np.int32)
CHECKS = {
    "creation": lambda xp, a: xp.tril(xp.full_like(a, 3)) + xp.eye(37, 53, dtype="i4") + xp.arange(53, dtype="i4"),
    "cast": lambda xp, a: a.astype("i1").astype("u1"),
    "elementwise": lambda xp, a: xp.where(a > 0, xp.sqrt(xp.abs(a).astype("f4")), xp.sin(a.astype("f4"))),
    "strided": lambda xp, a: a[::2, ::-3].T * a[1, :18, None],
    "reduction": lambda xp, a: a.sum(axis=0) + a.max() + a.argmin(axis=0),
    "scan": lambda xp, a: xp.cumsum(a.ravel()),
    "sorting": lambda xp, a: xp.sort(a.ravel()) + xp.argsort(a.ravel().astype("i1"), stable=True),
    "indexing": lambda xp, a: xp.concatenate([a[a % 3 == 0], xp.take(a[0], xp.abs(a[1]) % 53)]),
}
for kind in kinds:
    for name, check in CHECKS.items():
        found = check(dpnp, dpnp.asarray(values, usm_type=kind)).asnumpy()
        np.testing.assert_allclose(found, check(np, values), atol=1e-5, err_msg=f"{name} on {kind} memory")
print(*kinds)
