# shellcheck shell=bash
# Shared by the scripts here. Source it to run single tests by hand: `. tools/environment.sh && use_test_drivers`.

# Everything that tools/setup installs, apart from the distribution's packages.
export CLINKER_DEV_DIR="${XDG_CACHE_HOME:-$HOME/.cache}/clinker-dev"
export PATH="$CLINKER_DEV_DIR/bin:$PATH:${CARGO_HOME:-$HOME/.cargo}/bin"
[ "$(uname -m)" = aarch64 ] || export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc

# What every driver that executes must pass.
# shellcheck disable=SC2034 # The scripts that source this use it.
CORE_ABI_TESTS=(kernels:: queries:: transfers:: images::)

lavapipe_manifest() {
    echo "$CLINKER_DEV_DIR/vulkan/share/vulkan/icd.d/lvp_icd.$(uname -m).json"
}

swiftshader_manifest() {
    echo "$CLINKER_DEV_DIR/swiftshader/vk_swiftshader_icd.json"
}

# Lavapipe, unless VK_DRIVER_FILES names another driver, under the validation layers.
use_test_drivers() {
    export VK_DRIVER_FILES="${VK_DRIVER_FILES:-$(lavapipe_manifest)}"
    export VK_LAYER_PATH="$CLINKER_DEV_DIR/layers"
    export CLINKER_VALIDATE=1
    # Without one, lavapipe makes its own, and of two processes that do so at once, one crashes.
    export XDG_RUNTIME_DIR="${XDG_RUNTIME_DIR:-$CLINKER_DEV_DIR}"
    # Lavapipe flushes double denormals, so it would otherwise offer no doubles to test.
    export CLINKER_FLUSHED_FP64=1
    # A program would otherwise load the system's libstdc++ or XCB libraries first, which can be too old for the layers
    # or for lavapipe.
    export LD_LIBRARY_PATH="$CLINKER_DEV_DIR/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
}

build_release() {
    cargo build --release --locked
    release="${CARGO_TARGET_DIR:-target}/release"
    # Clinker looks for clang beside itself, so the build then works outside these scripts too.
    if [ -e "$CLINKER_DEV_DIR/bin/clang-22" ]; then
        ln -sf "$CLINKER_DEV_DIR/bin/clang-22" "$release/clang-22"
    fi
}
