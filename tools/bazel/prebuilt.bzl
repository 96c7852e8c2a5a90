"""@prebuilt: XLA from the TensorFlow wheel, and the compiler that builds against it."""

def _prebuilt_repository(ctx):
    # Reading these makes Bazel set up again when one changes.
    ctx.read(Label("//tools/setup:requirements.lock"))
    ctx.read(Label("//tools/setup:bootstrap.py"))

    python = ctx.which("python3")
    if not python:
        fail("The build needs python3 on PATH, to fetch XLA and the compiler.")
    ctx.report_progress("Fetching the Python packages and the compiler")
    bootstrap = ctx.path(Label("//tools/setup:bootstrap.py"))
    result = ctx.execute([python, bootstrap], timeout = 3600)
    if result.return_code:
        fail(result.stderr)
    toolchain = result.stdout.strip()

    venv = ctx.workspace_root.get_child(".venv")
    wheel = venv.get_child("lib/python3.11/site-packages/tensorflow")
    for entry in ["include", "xla_aot_runtime_src", "libtensorflow_cc.so.2", "libtensorflow_framework.so.2"]:
        ctx.symlink(wheel.get_child(entry), entry)

    ctx.symlink(toolchain + "/include/gtest", "gtest/include/gtest")
    for library in ctx.path(toolchain + "/lib").readdir():
        if library.basename.startswith("libgtest"):
            ctx.symlink(library, "gtest/" + library.basename)

    # A script, not a link: Python finds its environment from the path that it is started by.
    ctx.file("python", "#!/bin/sh\nexec \"$(readlink \"$(dirname \"$0\")/venv\")/bin/python\" \"$@\"\n")
    ctx.symlink(venv, "venv")
    ctx.template("BUILD", Label("//tools/bazel:prebuilt.BUILD"), {"{toolchain}": toolchain}, executable = False)

prebuilt_repository = repository_rule(implementation = _prebuilt_repository, local = True)
