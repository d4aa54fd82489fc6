#pragma once

#include "ascendc/host_api/tiling/template_argument.h"

ASCENDC_TPL_ARGS_DECL(FlatAxpy, ASCENDC_TPL_UINT_DECL(buffers, 2, ASCENDC_TPL_UI_LIST, 2, 1, 3));
ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_UINT_SEL(buffers, ASCENDC_TPL_UI_LIST, 2, 1)));
