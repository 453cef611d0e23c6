// Where musl finds the calling thread.
#pragma once

extern _Thread_local struct __pthread *__cheri_self;

#define __get_tp() __cheri_self
