load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")

package(default_visibility = ["//visibility:public"])

exports_files(["python"])

[cc_import(
    name = name,
    shared_library = "lib%s.so.2" % name,
) for name in [
    "tensorflow_cc",
    "tensorflow_framework",
]]

EXTERNAL_INCLUDES = ["include/external/" + folder for folder in [
    "XNNPACK",
    "com_googlesource_code_re2",
    "farmhash_archive/src",
    "highwayhash",
    "slinky",
]]

cc_library(
    name = "headers",
    includes = ["include"] + EXTERNAL_INCLUDES,
    textual_hdrs = glob(
        ["include/**"],
        exclude = ["include/external/**"],
    ) + glob([folder + "/**" for folder in EXTERNAL_INCLUDES]),
)

cc_library(
    name = "xla",
    deps = [
        ":headers",
        ":tensorflow_framework",
    ],
)

cc_library(
    name = "gtest",
    srcs = glob([
        "gtest/libgtest.so.*",
        "gtest/libgtest_main.so.*",
    ]),
    includes = ["gtest/include"],
    textual_hdrs = glob(["gtest/include/**"]),
)

PYBIND11_INCLUDES = [
    "include/external/pybind11/include",
    "include/external/python_3_11_x86_64-unknown-linux-gnu/include/python3.11",
]

cc_library(
    name = "pybind11",
    includes = PYBIND11_INCLUDES,
    textual_hdrs = glob([folder + "/**" for folder in PYBIND11_INCLUDES]),
)

cc_library(
    name = "aot_runtime",
    srcs = glob(["xla_aot_runtime_src/tensorflow/compiler/tf2xla/*.cc"]),
    copts = ["-w"],
    deps = [":xla"],
)

PREFIX = "{toolchain}"

TRIPLE = "x86_64-conda-linux-gnu"

TARGET_FLAGS = [
    "--target=" + TRIPLE,
    "--sysroot=%s/%s/sysroot" % (PREFIX, TRIPLE),
    "--gcc-install-dir=%s/lib/gcc/%s/12.4.0" % (PREFIX, TRIPLE),
    # conda's configuration would put the toolchain's own libraries on the run path.
    "--no-default-config",
]

cc_toolchain_config(
    name = "clang_config",
    abi_libc_version = "local",
    abi_version = "local",
    compile_flags = TARGET_FLAGS,
    compiler = "clang",
    cpu = "k8",
    # Not all of PREFIX: Bazel's own output lies there too, and it does not track system headers.
    cxx_builtin_include_directories = [
        PREFIX + "/lib",
        PREFIX + "/" + TRIPLE,
    ],
    cxx_flags = ["-std=c++17"],
    host_system_name = "local",
    link_flags = TARGET_FLAGS + [
        "--ld-path=%s/bin/ld.lld" % PREFIX,
        "-L%s/lib" % PREFIX,
    ],
    link_libs = [
        "-lstdc++",
        "-ldl",
        "-lm",
        "-lpthread",
    ],
    opt_compile_flags = ["-O2"],
    target_libc = "local",
    target_system_name = "local",
    tool_paths = {
        "gcc": PREFIX + "/bin/clang-19",
        "cpp": PREFIX + "/bin/clang-cpp-19",
    } | {
        tool: "%s/bin/%s-%s" % (PREFIX, TRIPLE, tool)
        for tool in [
            "ar",
            "dwp",
            "gcov",
            "ld",
            "llvm-cov",
            "nm",
            "objcopy",
            "objdump",
            "strip",
        ]
    },
    toolchain_identifier = "clang",
    # The wheel's classes are laid out for NDEBUG, so every build mode needs it.
    unfiltered_compile_flags = ["-DNDEBUG"],
)

filegroup(name = "no_files")

cc_toolchain(
    name = "clang_toolchain",
    all_files = ":no_files",
    compiler_files = ":no_files",
    dwp_files = ":no_files",
    linker_files = ":no_files",
    objcopy_files = ":no_files",
    strip_files = ":no_files",
    toolchain_config = ":clang_config",
)

toolchain(
    name = "clang",
    toolchain = ":clang_toolchain",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)
