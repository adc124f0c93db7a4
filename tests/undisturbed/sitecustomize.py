"""Python loads this in every process that the tests start, except in the tests of lost time.

Whether other work disturbs a run is chance, and a test of anything else must not depend on that. With this, lost time
is still measured, but no amount of it makes a run disturbed.
"""

import math
from contextlib import suppress

with suppress(ImportError):
    from incumbent_proto import limits

    limits.LOST_SECONDS = math.inf
