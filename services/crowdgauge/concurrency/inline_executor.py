"""An executor without threads."""

from collections.abc import Callable
from concurrent.futures import Executor, Future


class InlineExecutor(Executor):
    """Calls the function inside `submit`, which also raises the function's exceptions."""

    def submit[**Parameters, Result](
        self,
        function: Callable[Parameters, Result],
        /,
        *args: Parameters.args,
        **kwargs: Parameters.kwargs,
    ) -> Future[Result]:
        future: Future[Result] = Future()
        future.set_result(function(*args, **kwargs))
        return future


INLINE_EXECUTOR = InlineExecutor()
