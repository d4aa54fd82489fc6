// y = (x - the sum of its row) * gamma. The attribute `fault` plants one fault, so that all share one build.
#pragma once

enum Fault {
    SOUND,
    DROPS_LAST_ROWS,
    ROWS_PAST_END,
    WIDE_ROWS_OVERFLOW,
    BUFFER_FOR_256,
    SUMS_PADDING,
    NO_BARRIER,
    PADDED_PITCH,
    CRASHES_ON_WIDE_ROWS,
};
