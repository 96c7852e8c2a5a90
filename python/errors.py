"""The errors that xla-ml raises on purpose."""


class XlaMlError(Exception):
    """Something that the user can mend. The message says what, and how."""


class CompilerError(XlaMlError):
    """The compiler refused a module, a plan or a policy, or it crashed or hung."""


class OutOfBudget(Exception):
    """A search has used its time or its candidates. No plan is at fault."""
