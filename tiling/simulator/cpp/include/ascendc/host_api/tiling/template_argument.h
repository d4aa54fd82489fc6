// These declarations tell the vendor's build which instances of an entry to make. Here `entry` names one.
#pragma once

#define ASCENDC_TPL_ARGS_DECL(...)
#define ASCENDC_TPL_SEL(...)
