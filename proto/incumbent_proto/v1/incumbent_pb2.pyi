from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Sense(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SENSE_UNSPECIFIED: _ClassVar[Sense]
    SENSE_MIN: _ClassVar[Sense]
    SENSE_MAX: _ClassVar[Sense]

class Stopping(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STOPPING_UNSPECIFIED: _ClassVar[Stopping]
    STOPPING_RACING: _ClassVar[Stopping]
    STOPPING_STOPPED: _ClassVar[Stopping]

class RunStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RUN_STATUS_UNSPECIFIED: _ClassVar[RunStatus]
    RUN_STATUS_FINISHED: _ClassVar[RunStatus]
    RUN_STATUS_OPTIMAL: _ClassVar[RunStatus]
    RUN_STATUS_INFEASIBLE: _ClassVar[RunStatus]
    RUN_STATUS_UNBOUNDED: _ClassVar[RunStatus]
    RUN_STATUS_CRASHED: _ClassVar[RunStatus]
    RUN_STATUS_INVALID: _ClassVar[RunStatus]
    RUN_STATUS_INTERRUPTED: _ClassVar[RunStatus]

class Format(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FORMAT_UNSPECIFIED: _ClassVar[Format]
    FORMAT_ARROW: _ClassVar[Format]
    FORMAT_JSON: _ClassVar[Format]
    FORMAT_CSV: _ClassVar[Format]
    FORMAT_MARKDOWN: _ClassVar[Format]
    FORMAT_TEXT: _ClassVar[Format]
    FORMAT_LATEX: _ClassVar[Format]
    FORMAT_VEGA_LITE: _ClassVar[Format]
    FORMAT_SVG: _ClassVar[Format]
    FORMAT_PDF: _ClassVar[Format]
    FORMAT_PNG: _ClassVar[Format]
    FORMAT_HTML: _ClassVar[Format]
SENSE_UNSPECIFIED: Sense
SENSE_MIN: Sense
SENSE_MAX: Sense
STOPPING_UNSPECIFIED: Stopping
STOPPING_RACING: Stopping
STOPPING_STOPPED: Stopping
RUN_STATUS_UNSPECIFIED: RunStatus
RUN_STATUS_FINISHED: RunStatus
RUN_STATUS_OPTIMAL: RunStatus
RUN_STATUS_INFEASIBLE: RunStatus
RUN_STATUS_UNBOUNDED: RunStatus
RUN_STATUS_CRASHED: RunStatus
RUN_STATUS_INVALID: RunStatus
RUN_STATUS_INTERRUPTED: RunStatus
FORMAT_UNSPECIFIED: Format
FORMAT_ARROW: Format
FORMAT_JSON: Format
FORMAT_CSV: Format
FORMAT_MARKDOWN: Format
FORMAT_TEXT: Format
FORMAT_LATEX: Format
FORMAT_VEGA_LITE: Format
FORMAT_SVG: Format
FORMAT_PDF: Format
FORMAT_PNG: Format
FORMAT_HTML: Format

class Scalar(_message.Message):
    __slots__ = ("text", "integer", "number", "flag", "list")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    INTEGER_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    FLAG_FIELD_NUMBER: _ClassVar[int]
    LIST_FIELD_NUMBER: _ClassVar[int]
    text: str
    integer: int
    number: float
    flag: bool
    list: Scalars
    def __init__(self, text: _Optional[str] = ..., integer: _Optional[int] = ..., number: _Optional[float] = ..., flag: _Optional[bool] = ..., list: _Optional[_Union[Scalars, _Mapping]] = ...) -> None: ...

class Scalars(_message.Message):
    __slots__ = ("items",)
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[Scalar]
    def __init__(self, items: _Optional[_Iterable[_Union[Scalar, _Mapping]]] = ...) -> None: ...

class Instance(_message.Message):
    __slots__ = ("name", "sense", "best_known", "features", "checksum")
    class FeaturesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Scalar
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Scalar, _Mapping]] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    SENSE_FIELD_NUMBER: _ClassVar[int]
    BEST_KNOWN_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    CHECKSUM_FIELD_NUMBER: _ClassVar[int]
    name: str
    sense: Sense
    best_known: float
    features: _containers.MessageMap[str, Scalar]
    checksum: str
    def __init__(self, name: _Optional[str] = ..., sense: _Optional[_Union[Sense, str]] = ..., best_known: _Optional[float] = ..., features: _Optional[_Mapping[str, Scalar]] = ..., checksum: _Optional[str] = ...) -> None: ...

class Solver(_message.Message):
    __slots__ = ("name", "version", "params")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    PARAMS_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: str
    params: str
    def __init__(self, name: _Optional[str] = ..., version: _Optional[str] = ..., params: _Optional[str] = ...) -> None: ...

class OpenRequest(_message.Message):
    __slots__ = ("experiment",)
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    def __init__(self, experiment: _Optional[str] = ...) -> None: ...

class OpenResponse(_message.Message):
    __slots__ = ("store", "sense", "senses")
    class SensesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Sense
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Sense, str]] = ...) -> None: ...
    STORE_FIELD_NUMBER: _ClassVar[int]
    SENSE_FIELD_NUMBER: _ClassVar[int]
    SENSES_FIELD_NUMBER: _ClassVar[int]
    store: str
    sense: Sense
    senses: _containers.ScalarMap[str, Sense]
    def __init__(self, store: _Optional[str] = ..., sense: _Optional[_Union[Sense, str]] = ..., senses: _Optional[_Mapping[str, Sense]] = ...) -> None: ...

class DeclareRequest(_message.Message):
    __slots__ = ("experiment", "sense", "objective", "instances", "solvers", "design", "analysis", "stopping", "source", "protections", "retry")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    SENSE_FIELD_NUMBER: _ClassVar[int]
    OBJECTIVE_FIELD_NUMBER: _ClassVar[int]
    INSTANCES_FIELD_NUMBER: _ClassVar[int]
    SOLVERS_FIELD_NUMBER: _ClassVar[int]
    DESIGN_FIELD_NUMBER: _ClassVar[int]
    ANALYSIS_FIELD_NUMBER: _ClassVar[int]
    STOPPING_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    PROTECTIONS_FIELD_NUMBER: _ClassVar[int]
    RETRY_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    sense: Sense
    objective: str
    instances: _containers.RepeatedCompositeFieldContainer[Instance]
    solvers: _containers.RepeatedCompositeFieldContainer[Solver]
    design: Design
    analysis: Analysis
    stopping: Stopping
    source: str
    protections: Protections
    retry: bool
    def __init__(self, experiment: _Optional[str] = ..., sense: _Optional[_Union[Sense, str]] = ..., objective: _Optional[str] = ..., instances: _Optional[_Iterable[_Union[Instance, _Mapping]]] = ..., solvers: _Optional[_Iterable[_Union[Solver, _Mapping]]] = ..., design: _Optional[_Union[Design, _Mapping]] = ..., analysis: _Optional[_Union[Analysis, _Mapping]] = ..., stopping: _Optional[_Union[Stopping, str]] = ..., source: _Optional[str] = ..., protections: _Optional[_Union[Protections, _Mapping]] = ..., retry: _Optional[bool] = ...) -> None: ...

class Protections(_message.Message):
    __slots__ = ("warm_up", "pin")
    WARM_UP_FIELD_NUMBER: _ClassVar[int]
    PIN_FIELD_NUMBER: _ClassVar[int]
    warm_up: bool
    pin: bool
    def __init__(self, warm_up: _Optional[bool] = ..., pin: _Optional[bool] = ...) -> None: ...

class Design(_message.Message):
    __slots__ = ("seed", "pool", "generated", "runs", "repeats", "fixed")
    class FixedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    SEED_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    GENERATED_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    REPEATS_FIELD_NUMBER: _ClassVar[int]
    FIXED_FIELD_NUMBER: _ClassVar[int]
    seed: int
    pool: _containers.RepeatedScalarFieldContainer[str]
    generated: bool
    runs: int
    repeats: int
    fixed: _containers.ScalarMap[str, str]
    def __init__(self, seed: _Optional[int] = ..., pool: _Optional[_Iterable[str]] = ..., generated: _Optional[bool] = ..., runs: _Optional[int] = ..., repeats: _Optional[int] = ..., fixed: _Optional[_Mapping[str, str]] = ...) -> None: ...

class DeclareResponse(_message.Message):
    __slots__ = ("missing", "done", "failed", "protections", "measures_time")
    MISSING_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    PROTECTIONS_FIELD_NUMBER: _ClassVar[int]
    MEASURES_TIME_FIELD_NUMBER: _ClassVar[int]
    missing: _containers.RepeatedCompositeFieldContainer[Position]
    done: int
    failed: int
    protections: Protections
    measures_time: bool
    def __init__(self, missing: _Optional[_Iterable[_Union[Position, _Mapping]]] = ..., done: _Optional[int] = ..., failed: _Optional[int] = ..., protections: _Optional[_Union[Protections, _Mapping]] = ..., measures_time: _Optional[bool] = ...) -> None: ...

class Position(_message.Message):
    __slots__ = ("position", "instance", "repeat", "seed", "member", "solvers", "retries")
    POSITION_FIELD_NUMBER: _ClassVar[int]
    INSTANCE_FIELD_NUMBER: _ClassVar[int]
    REPEAT_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    MEMBER_FIELD_NUMBER: _ClassVar[int]
    SOLVERS_FIELD_NUMBER: _ClassVar[int]
    RETRIES_FIELD_NUMBER: _ClassVar[int]
    position: int
    instance: str
    repeat: int
    seed: int
    member: str
    solvers: _containers.RepeatedScalarFieldContainer[int]
    retries: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, position: _Optional[int] = ..., instance: _Optional[str] = ..., repeat: _Optional[int] = ..., seed: _Optional[int] = ..., member: _Optional[str] = ..., solvers: _Optional[_Iterable[int]] = ..., retries: _Optional[_Iterable[int]] = ...) -> None: ...

class RecordRequest(_message.Message):
    __slots__ = ("recorders", "reports", "gone", "check")
    RECORDERS_FIELD_NUMBER: _ClassVar[int]
    REPORTS_FIELD_NUMBER: _ClassVar[int]
    GONE_FIELD_NUMBER: _ClassVar[int]
    CHECK_FIELD_NUMBER: _ClassVar[int]
    recorders: _containers.RepeatedCompositeFieldContainer[Recorder]
    reports: _containers.RepeatedCompositeFieldContainer[RunReport]
    gone: _containers.RepeatedScalarFieldContainer[str]
    check: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, recorders: _Optional[_Iterable[_Union[Recorder, _Mapping]]] = ..., reports: _Optional[_Iterable[_Union[RunReport, _Mapping]]] = ..., gone: _Optional[_Iterable[str]] = ..., check: _Optional[_Iterable[str]] = ...) -> None: ...

class RecordResponse(_message.Message):
    __slots__ = ("refusals", "warnings", "absent", "server")
    REFUSALS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    ABSENT_FIELD_NUMBER: _ClassVar[int]
    SERVER_FIELD_NUMBER: _ClassVar[int]
    refusals: _containers.RepeatedCompositeFieldContainer[Remark]
    warnings: _containers.RepeatedCompositeFieldContainer[Remark]
    absent: _containers.RepeatedScalarFieldContainer[str]
    server: str
    def __init__(self, refusals: _Optional[_Iterable[_Union[Remark, _Mapping]]] = ..., warnings: _Optional[_Iterable[_Union[Remark, _Mapping]]] = ..., absent: _Optional[_Iterable[str]] = ..., server: _Optional[str] = ...) -> None: ...

class Remark(_message.Message):
    __slots__ = ("run", "text")
    RUN_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    run: str
    text: str
    def __init__(self, run: _Optional[str] = ..., text: _Optional[str] = ...) -> None: ...

class Recorder(_message.Message):
    __slots__ = ("id", "host", "user", "cpu", "cores", "os", "git_commit", "jobs", "software")
    ID_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    CPU_FIELD_NUMBER: _ClassVar[int]
    CORES_FIELD_NUMBER: _ClassVar[int]
    OS_FIELD_NUMBER: _ClassVar[int]
    GIT_COMMIT_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    SOFTWARE_FIELD_NUMBER: _ClassVar[int]
    id: str
    host: str
    user: str
    cpu: str
    cores: int
    os: str
    git_commit: str
    jobs: int
    software: str
    def __init__(self, id: _Optional[str] = ..., host: _Optional[str] = ..., user: _Optional[str] = ..., cpu: _Optional[str] = ..., cores: _Optional[int] = ..., os: _Optional[str] = ..., git_commit: _Optional[str] = ..., jobs: _Optional[int] = ..., software: _Optional[str] = ...) -> None: ...

class RunReport(_message.Message):
    __slots__ = ("run", "start", "first", "events", "end")
    RUN_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    FIRST_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    run: str
    start: Start
    first: int
    events: bytes
    end: End
    def __init__(self, run: _Optional[str] = ..., start: _Optional[_Union[Start, _Mapping]] = ..., first: _Optional[int] = ..., events: _Optional[bytes] = ..., end: _Optional[_Union[End, _Mapping]] = ...) -> None: ...

class Start(_message.Message):
    __slots__ = ("experiment", "solver", "instance", "position", "repeat", "seed", "budget_seconds", "budget_evaluations", "started", "recorder", "load", "checksum", "cpu_clock", "retry")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    SOLVER_FIELD_NUMBER: _ClassVar[int]
    INSTANCE_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    REPEAT_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    BUDGET_SECONDS_FIELD_NUMBER: _ClassVar[int]
    BUDGET_EVALUATIONS_FIELD_NUMBER: _ClassVar[int]
    STARTED_FIELD_NUMBER: _ClassVar[int]
    RECORDER_FIELD_NUMBER: _ClassVar[int]
    LOAD_FIELD_NUMBER: _ClassVar[int]
    CHECKSUM_FIELD_NUMBER: _ClassVar[int]
    CPU_CLOCK_FIELD_NUMBER: _ClassVar[int]
    RETRY_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    solver: Solver
    instance: Instance
    position: int
    repeat: int
    seed: int
    budget_seconds: float
    budget_evaluations: int
    started: float
    recorder: str
    load: float
    checksum: str
    cpu_clock: bool
    retry: int
    def __init__(self, experiment: _Optional[str] = ..., solver: _Optional[_Union[Solver, _Mapping]] = ..., instance: _Optional[_Union[Instance, _Mapping]] = ..., position: _Optional[int] = ..., repeat: _Optional[int] = ..., seed: _Optional[int] = ..., budget_seconds: _Optional[float] = ..., budget_evaluations: _Optional[int] = ..., started: _Optional[float] = ..., recorder: _Optional[str] = ..., load: _Optional[float] = ..., checksum: _Optional[str] = ..., cpu_clock: _Optional[bool] = ..., retry: _Optional[int] = ...) -> None: ...

class End(_message.Message):
    __slots__ = ("status", "reason", "events", "seconds", "evaluations", "killed", "cpu_seconds", "peak_memory", "log", "solution", "verified", "gap", "absolute_gap", "wall_seconds", "lost_seconds", "disturbed", "pinned", "warmed_up")
    STATUS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    EVALUATIONS_FIELD_NUMBER: _ClassVar[int]
    KILLED_FIELD_NUMBER: _ClassVar[int]
    CPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    PEAK_MEMORY_FIELD_NUMBER: _ClassVar[int]
    LOG_FIELD_NUMBER: _ClassVar[int]
    SOLUTION_FIELD_NUMBER: _ClassVar[int]
    VERIFIED_FIELD_NUMBER: _ClassVar[int]
    GAP_FIELD_NUMBER: _ClassVar[int]
    ABSOLUTE_GAP_FIELD_NUMBER: _ClassVar[int]
    WALL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    LOST_SECONDS_FIELD_NUMBER: _ClassVar[int]
    DISTURBED_FIELD_NUMBER: _ClassVar[int]
    PINNED_FIELD_NUMBER: _ClassVar[int]
    WARMED_UP_FIELD_NUMBER: _ClassVar[int]
    status: RunStatus
    reason: str
    events: int
    seconds: float
    evaluations: int
    killed: bool
    cpu_seconds: float
    peak_memory: int
    log: str
    solution: str
    verified: bool
    gap: float
    absolute_gap: float
    wall_seconds: float
    lost_seconds: float
    disturbed: bool
    pinned: bool
    warmed_up: bool
    def __init__(self, status: _Optional[_Union[RunStatus, str]] = ..., reason: _Optional[str] = ..., events: _Optional[int] = ..., seconds: _Optional[float] = ..., evaluations: _Optional[int] = ..., killed: _Optional[bool] = ..., cpu_seconds: _Optional[float] = ..., peak_memory: _Optional[int] = ..., log: _Optional[str] = ..., solution: _Optional[str] = ..., verified: _Optional[bool] = ..., gap: _Optional[float] = ..., absolute_gap: _Optional[float] = ..., wall_seconds: _Optional[float] = ..., lost_seconds: _Optional[float] = ..., disturbed: _Optional[bool] = ..., pinned: _Optional[bool] = ..., warmed_up: _Optional[bool] = ...) -> None: ...

class ImportRequest(_message.Message):
    __slots__ = ("batch", "commit", "sources", "once", "archive")
    BATCH_FIELD_NUMBER: _ClassVar[int]
    COMMIT_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    ONCE_FIELD_NUMBER: _ClassVar[int]
    ARCHIVE_FIELD_NUMBER: _ClassVar[int]
    batch: RecordRequest
    commit: DeclareRequest
    sources: str
    once: bool
    archive: FilePart
    def __init__(self, batch: _Optional[_Union[RecordRequest, _Mapping]] = ..., commit: _Optional[_Union[DeclareRequest, _Mapping]] = ..., sources: _Optional[str] = ..., once: _Optional[bool] = ..., archive: _Optional[_Union[FilePart, _Mapping]] = ...) -> None: ...

class ImportResponse(_message.Message):
    __slots__ = ("added", "warnings")
    ADDED_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    added: int
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, added: _Optional[int] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class FilePart(_message.Message):
    __slots__ = ("experiment", "name", "data")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    name: str
    data: bytes
    def __init__(self, experiment: _Optional[str] = ..., name: _Optional[str] = ..., data: _Optional[bytes] = ...) -> None: ...

class ExportRequest(_message.Message):
    __slots__ = ("experiment", "files", "without_texts")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    WITHOUT_TEXTS_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    files: _containers.RepeatedScalarFieldContainer[str]
    without_texts: bool
    def __init__(self, experiment: _Optional[str] = ..., files: _Optional[_Iterable[str]] = ..., without_texts: _Optional[bool] = ...) -> None: ...

class DeleteRequest(_message.Message):
    __slots__ = ("experiment", "solvers", "status", "run", "confirm", "whole")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    SOLVERS_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    CONFIRM_FIELD_NUMBER: _ClassVar[int]
    WHOLE_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    solvers: _containers.RepeatedScalarFieldContainer[str]
    status: str
    run: str
    confirm: int
    whole: bool
    def __init__(self, experiment: _Optional[str] = ..., solvers: _Optional[_Iterable[str]] = ..., status: _Optional[str] = ..., run: _Optional[str] = ..., confirm: _Optional[int] = ..., whole: _Optional[bool] = ...) -> None: ...

class DeleteResponse(_message.Message):
    __slots__ = ("runs", "description")
    RUNS_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    runs: int
    description: str
    def __init__(self, runs: _Optional[int] = ..., description: _Optional[str] = ...) -> None: ...

class Answer(_message.Message):
    __slots__ = ("head", "data")
    HEAD_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    head: Head
    data: bytes
    def __init__(self, head: _Optional[_Union[Head, _Mapping]] = ..., data: _Optional[bytes] = ...) -> None: ...

class Head(_message.Message):
    __slots__ = ("headline", "method", "notes", "columns", "text", "html", "palette")
    class MethodEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Scalar
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Scalar, _Mapping]] = ...) -> None: ...
    HEADLINE_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    HTML_FIELD_NUMBER: _ClassVar[int]
    PALETTE_FIELD_NUMBER: _ClassVar[int]
    headline: str
    method: _containers.MessageMap[str, Scalar]
    notes: _containers.RepeatedScalarFieldContainer[str]
    columns: _containers.RepeatedScalarFieldContainer[str]
    text: str
    html: str
    palette: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, headline: _Optional[str] = ..., method: _Optional[_Mapping[str, Scalar]] = ..., notes: _Optional[_Iterable[str]] = ..., columns: _Optional[_Iterable[str]] = ..., text: _Optional[str] = ..., html: _Optional[str] = ..., palette: _Optional[_Iterable[str]] = ...) -> None: ...

class Selection(_message.Message):
    __slots__ = ("solvers", "where")
    SOLVERS_FIELD_NUMBER: _ClassVar[int]
    WHERE_FIELD_NUMBER: _ClassVar[int]
    solvers: _containers.RepeatedScalarFieldContainer[str]
    where: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, solvers: _Optional[_Iterable[str]] = ..., where: _Optional[_Iterable[str]] = ...) -> None: ...

class Measure(_message.Message):
    __slots__ = ("at", "clock", "normalize", "shift", "floor", "tolerance", "target", "area", "par", "ties")
    AT_FIELD_NUMBER: _ClassVar[int]
    CLOCK_FIELD_NUMBER: _ClassVar[int]
    NORMALIZE_FIELD_NUMBER: _ClassVar[int]
    SHIFT_FIELD_NUMBER: _ClassVar[int]
    FLOOR_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    AREA_FIELD_NUMBER: _ClassVar[int]
    PAR_FIELD_NUMBER: _ClassVar[int]
    TIES_FIELD_NUMBER: _ClassVar[int]
    at: str
    clock: str
    normalize: str
    shift: float
    floor: float
    tolerance: float
    target: str
    area: str
    par: float
    ties: float
    def __init__(self, at: _Optional[str] = ..., clock: _Optional[str] = ..., normalize: _Optional[str] = ..., shift: _Optional[float] = ..., floor: _Optional[float] = ..., tolerance: _Optional[float] = ..., target: _Optional[str] = ..., area: _Optional[str] = ..., par: _Optional[float] = ..., ties: _Optional[float] = ...) -> None: ...

class Inference(_message.Message):
    __slots__ = ("by", "per_instance", "unit", "alpha", "statistic", "resamples")
    BY_FIELD_NUMBER: _ClassVar[int]
    PER_INSTANCE_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    STATISTIC_FIELD_NUMBER: _ClassVar[int]
    RESAMPLES_FIELD_NUMBER: _ClassVar[int]
    by: _containers.RepeatedScalarFieldContainer[str]
    per_instance: bool
    unit: str
    alpha: float
    statistic: str
    resamples: int
    def __init__(self, by: _Optional[_Iterable[str]] = ..., per_instance: _Optional[bool] = ..., unit: _Optional[str] = ..., alpha: _Optional[float] = ..., statistic: _Optional[str] = ..., resamples: _Optional[int] = ...) -> None: ...

class Testing(_message.Message):
    __slots__ = ("scope", "effect", "test", "alternative", "correction", "margin", "baseline")
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    EFFECT_FIELD_NUMBER: _ClassVar[int]
    TEST_FIELD_NUMBER: _ClassVar[int]
    ALTERNATIVE_FIELD_NUMBER: _ClassVar[int]
    CORRECTION_FIELD_NUMBER: _ClassVar[int]
    MARGIN_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    scope: str
    effect: str
    test: str
    alternative: str
    correction: str
    margin: str
    baseline: str
    def __init__(self, scope: _Optional[str] = ..., effect: _Optional[str] = ..., test: _Optional[str] = ..., alternative: _Optional[str] = ..., correction: _Optional[str] = ..., margin: _Optional[str] = ..., baseline: _Optional[str] = ...) -> None: ...

class Analysis(_message.Message):
    __slots__ = ("measure", "inference", "testing")
    MEASURE_FIELD_NUMBER: _ClassVar[int]
    INFERENCE_FIELD_NUMBER: _ClassVar[int]
    TESTING_FIELD_NUMBER: _ClassVar[int]
    measure: Measure
    inference: Inference
    testing: Testing
    def __init__(self, measure: _Optional[_Union[Measure, _Mapping]] = ..., inference: _Optional[_Union[Inference, _Mapping]] = ..., testing: _Optional[_Union[Testing, _Mapping]] = ...) -> None: ...

class StatusRequest(_message.Message):
    __slots__ = ("experiment", "format")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    format: Format
    def __init__(self, experiment: _Optional[str] = ..., format: _Optional[_Union[Format, str]] = ...) -> None: ...

class RunsRequest(_message.Message):
    __slots__ = ("experiment", "format", "selection", "run", "status", "details", "latest")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    LATEST_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    format: Format
    selection: Selection
    run: str
    status: str
    details: bool
    latest: int
    def __init__(self, experiment: _Optional[str] = ..., format: _Optional[_Union[Format, str]] = ..., selection: _Optional[_Union[Selection, _Mapping]] = ..., run: _Optional[str] = ..., status: _Optional[str] = ..., details: _Optional[bool] = ..., latest: _Optional[int] = ...) -> None: ...

class EventsRequest(_message.Message):
    __slots__ = ("experiment", "format", "selection", "run", "clock")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    CLOCK_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    format: Format
    selection: Selection
    run: str
    clock: str
    def __init__(self, experiment: _Optional[str] = ..., format: _Optional[_Union[Format, str]] = ..., selection: _Optional[_Union[Selection, _Mapping]] = ..., run: _Optional[str] = ..., clock: _Optional[str] = ...) -> None: ...

class StreamRequest(_message.Message):
    __slots__ = ("experiment", "format", "n")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    N_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    format: Format
    n: int
    def __init__(self, experiment: _Optional[str] = ..., format: _Optional[_Union[Format, str]] = ..., n: _Optional[int] = ...) -> None: ...

class SampleRequest(_message.Message):
    __slots__ = ("experiment", "format", "selection", "measure", "inference", "size", "seed")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    MEASURE_FIELD_NUMBER: _ClassVar[int]
    INFERENCE_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    format: Format
    selection: Selection
    measure: Measure
    inference: Inference
    size: int
    seed: int
    def __init__(self, experiment: _Optional[str] = ..., format: _Optional[_Union[Format, str]] = ..., selection: _Optional[_Union[Selection, _Mapping]] = ..., measure: _Optional[_Union[Measure, _Mapping]] = ..., inference: _Optional[_Union[Inference, _Mapping]] = ..., size: _Optional[int] = ..., seed: _Optional[int] = ...) -> None: ...

class SummaryRequest(_message.Message):
    __slots__ = ("experiment", "format", "selection", "measure", "inference", "wide", "columns")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    MEASURE_FIELD_NUMBER: _ClassVar[int]
    INFERENCE_FIELD_NUMBER: _ClassVar[int]
    WIDE_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    format: Format
    selection: Selection
    measure: Measure
    inference: Inference
    wide: bool
    columns: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, experiment: _Optional[str] = ..., format: _Optional[_Union[Format, str]] = ..., selection: _Optional[_Union[Selection, _Mapping]] = ..., measure: _Optional[_Union[Measure, _Mapping]] = ..., inference: _Optional[_Union[Inference, _Mapping]] = ..., wide: _Optional[bool] = ..., columns: _Optional[_Iterable[str]] = ...) -> None: ...

class CompareRequest(_message.Message):
    __slots__ = ("experiment", "format", "selection", "measure", "inference", "testing", "a", "b", "require", "over_time", "cuts")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    MEASURE_FIELD_NUMBER: _ClassVar[int]
    INFERENCE_FIELD_NUMBER: _ClassVar[int]
    TESTING_FIELD_NUMBER: _ClassVar[int]
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    REQUIRE_FIELD_NUMBER: _ClassVar[int]
    OVER_TIME_FIELD_NUMBER: _ClassVar[int]
    CUTS_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    format: Format
    selection: Selection
    measure: Measure
    inference: Inference
    testing: Testing
    a: str
    b: str
    require: str
    over_time: bool
    cuts: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, experiment: _Optional[str] = ..., format: _Optional[_Union[Format, str]] = ..., selection: _Optional[_Union[Selection, _Mapping]] = ..., measure: _Optional[_Union[Measure, _Mapping]] = ..., inference: _Optional[_Union[Inference, _Mapping]] = ..., testing: _Optional[_Union[Testing, _Mapping]] = ..., a: _Optional[str] = ..., b: _Optional[str] = ..., require: _Optional[str] = ..., over_time: _Optional[bool] = ..., cuts: _Optional[_Iterable[str]] = ...) -> None: ...

class RankRequest(_message.Message):
    __slots__ = ("experiment", "format", "selection", "measure", "inference", "testing")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    MEASURE_FIELD_NUMBER: _ClassVar[int]
    INFERENCE_FIELD_NUMBER: _ClassVar[int]
    TESTING_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    format: Format
    selection: Selection
    measure: Measure
    inference: Inference
    testing: Testing
    def __init__(self, experiment: _Optional[str] = ..., format: _Optional[_Union[Format, str]] = ..., selection: _Optional[_Union[Selection, _Mapping]] = ..., measure: _Optional[_Union[Measure, _Mapping]] = ..., inference: _Optional[_Union[Inference, _Mapping]] = ..., testing: _Optional[_Union[Testing, _Mapping]] = ...) -> None: ...

class PlanRequest(_message.Message):
    __slots__ = ("experiment", "format", "selection", "measure", "inference", "runs", "max_instances", "precision", "difference")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    MEASURE_FIELD_NUMBER: _ClassVar[int]
    INFERENCE_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    MAX_INSTANCES_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCE_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    format: Format
    selection: Selection
    measure: Measure
    inference: Inference
    runs: int
    max_instances: int
    precision: str
    difference: str
    def __init__(self, experiment: _Optional[str] = ..., format: _Optional[_Union[Format, str]] = ..., selection: _Optional[_Union[Selection, _Mapping]] = ..., measure: _Optional[_Union[Measure, _Mapping]] = ..., inference: _Optional[_Union[Inference, _Mapping]] = ..., runs: _Optional[int] = ..., max_instances: _Optional[int] = ..., precision: _Optional[str] = ..., difference: _Optional[str] = ...) -> None: ...

class CurvesRequest(_message.Message):
    __slots__ = ("experiment", "format", "selection", "measure", "inference", "kind", "cuts", "targets", "restarts", "feature")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    MEASURE_FIELD_NUMBER: _ClassVar[int]
    INFERENCE_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    CUTS_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    RESTARTS_FIELD_NUMBER: _ClassVar[int]
    FEATURE_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    format: Format
    selection: Selection
    measure: Measure
    inference: Inference
    kind: str
    cuts: _containers.RepeatedScalarFieldContainer[str]
    targets: _containers.RepeatedScalarFieldContainer[str]
    restarts: bool
    feature: str
    def __init__(self, experiment: _Optional[str] = ..., format: _Optional[_Union[Format, str]] = ..., selection: _Optional[_Union[Selection, _Mapping]] = ..., measure: _Optional[_Union[Measure, _Mapping]] = ..., inference: _Optional[_Union[Inference, _Mapping]] = ..., kind: _Optional[str] = ..., cuts: _Optional[_Iterable[str]] = ..., targets: _Optional[_Iterable[str]] = ..., restarts: _Optional[bool] = ..., feature: _Optional[str] = ...) -> None: ...

class AuditRequest(_message.Message):
    __slots__ = ("experiment", "format", "selection", "measure", "inference", "testing")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    MEASURE_FIELD_NUMBER: _ClassVar[int]
    INFERENCE_FIELD_NUMBER: _ClassVar[int]
    TESTING_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    format: Format
    selection: Selection
    measure: Measure
    inference: Inference
    testing: Testing
    def __init__(self, experiment: _Optional[str] = ..., format: _Optional[_Union[Format, str]] = ..., selection: _Optional[_Union[Selection, _Mapping]] = ..., measure: _Optional[_Union[Measure, _Mapping]] = ..., inference: _Optional[_Union[Inference, _Mapping]] = ..., testing: _Optional[_Union[Testing, _Mapping]] = ...) -> None: ...

class ReportRequest(_message.Message):
    __slots__ = ("experiment", "format", "selection", "measure", "inference", "testing")
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    MEASURE_FIELD_NUMBER: _ClassVar[int]
    INFERENCE_FIELD_NUMBER: _ClassVar[int]
    TESTING_FIELD_NUMBER: _ClassVar[int]
    experiment: str
    format: Format
    selection: Selection
    measure: Measure
    inference: Inference
    testing: Testing
    def __init__(self, experiment: _Optional[str] = ..., format: _Optional[_Union[Format, str]] = ..., selection: _Optional[_Union[Selection, _Mapping]] = ..., measure: _Optional[_Union[Measure, _Mapping]] = ..., inference: _Optional[_Union[Inference, _Mapping]] = ..., testing: _Optional[_Union[Testing, _Mapping]] = ...) -> None: ...

class RenderRequest(_message.Message):
    __slots__ = ("head", "format", "arrow")
    HEAD_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    ARROW_FIELD_NUMBER: _ClassVar[int]
    head: Head
    format: Format
    arrow: bytes
    def __init__(self, head: _Optional[_Union[Head, _Mapping]] = ..., format: _Optional[_Union[Format, str]] = ..., arrow: _Optional[bytes] = ...) -> None: ...

class CreateTokenRequest(_message.Message):
    __slots__ = ("name", "role")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    name: str
    role: str
    def __init__(self, name: _Optional[str] = ..., role: _Optional[str] = ...) -> None: ...

class CreateTokenResponse(_message.Message):
    __slots__ = ("token",)
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    token: str
    def __init__(self, token: _Optional[str] = ...) -> None: ...

class ListTokensRequest(_message.Message):
    __slots__ = ("format",)
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    format: Format
    def __init__(self, format: _Optional[_Union[Format, str]] = ...) -> None: ...

class RevokeTokenRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class RevokeTokenResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
