"""What a store has acknowledged, so that a connection notices when the store goes back to an earlier state."""

from collections.abc import Callable

from incumbent_proto import pb

_AT_ONCE = 100_000


class Receipts:
    """The runs whose ends were acknowledged. They need checking whenever the server has started anew."""

    def __init__(self) -> None:
        self._server = ""
        self._ended: list[str] = []
        """For each batch, the ids of the runs that ended in it. They are joined to take less memory."""
        self.need_checking = False

    def is_from_new_server(self, response: pb.RecordResponse) -> bool:
        """Whether the server has started anew since its last response, perhaps on a store that was restored."""
        earlier = self._server
        self._server = response.server or earlier
        is_new = earlier not in ("", self._server)
        self.need_checking |= is_new
        return is_new

    def add(self, runs: list[str]) -> None:
        if runs:
            self._ended.append(" ".join(runs))

    def lost(self, send: Callable[[pb.RecordRequest], pb.RecordResponse]) -> list[str]:
        """The acknowledged runs that the store no longer has."""
        runs = list(dict.fromkeys(" ".join(self._ended).split()))
        absent: set[str] = set()
        for start in range(0, len(runs), _AT_ONCE):
            absent.update(send(pb.RecordRequest(check=runs[start : start + _AT_ONCE])).absent)
        self._ended = [" ".join(run for run in runs if run not in absent)]
        self.need_checking = False
        return [run for run in runs if run in absent]
