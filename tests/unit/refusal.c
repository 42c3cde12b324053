/* Each refusal names its one true cause, including those that need Yama. */
#include "proc/refusal.h"
#include "expect.h"

static bool blames(struct access_facts facts, const char *cause, const char *not_cause)
{
    AUTO_FREE char *text = refusal_from_facts(&facts);
    return strstr(text, cause) && !strstr(text, not_cause);
}

int main(void)
{
    const struct access_facts own = {
        .our_uid = 1000,
        .our_gid = 100,
        .yama_scope = 1,
        .dumpable = true,
        .target = {.uids = {1000, 1000, 1000}, .gids = {100, 100, 100}},
    };
    EXPECT(blames(own, "ptrace_scope is 1", "another user"));
    EXPECT(blames(own, "PR_SET_PTRACER", "dumpable"));

    struct access_facts facts = own;
    facts.yama_scope = 2;
    EXPECT(blames(facts, "ptrace_scope is 2", "PR_SET_PTRACER"));
    facts.has_ptrace_capability = true;
    EXPECT(blames(facts, "security module", "Yama"));
    facts.yama_scope = 3;
    EXPECT(blames(facts, "ptrace_scope is 3", "as root"));

    facts = own;
    facts.yama_scope = 0;
    EXPECT(blames(facts, "security module", "Yama"));

    /* Turning Yama off would not help in any of these. */
    facts = own;
    facts.dumpable = false;
    EXPECT(blames(facts, "not dumpable", "Yama"));
    facts.target.uids[1] = 0;
    EXPECT(blames(facts, "setuid", "dumpable"));
    facts.target.uids[0] = 33;
    EXPECT(blames(facts, "another user (uid 33)", "Yama"));
    facts.our_uid = 0;
    EXPECT(blames(facts, "no CAP_SYS_PTRACE", "another user"));
    facts = own;
    facts.target.permitted_capabilities = 1;
    EXPECT(blames(facts, "capabilities", "Yama"));
    return expect_failures != 0;
}
