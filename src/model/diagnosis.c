#include "model/diagnosis.h"

void diagnosis_clear(struct diagnosis *diagnosis)
{
    free(diagnosis->lock_symbol);
    free(diagnosis->peers);
    free(diagnosis->endpoint_peers);
    *diagnosis = (struct diagnosis){0};
}
