/* Opened late, so that its thread-local block is on the heap. */
__thread int late_value;

int *late_address(void);

int *late_address(void)
{
    return &late_value;
}
