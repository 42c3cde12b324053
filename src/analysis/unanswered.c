#include "analysis/passes.h"

#include "analysis/activity.h"
#include "analysis/culprits.h"

/* A listener may be shared by a whole pool of processes, of which a few show what is wrong. */
enum { MOST_SERVERS = 256 };

/* An event loop wakes for many reasons, so the connection's own silence counts as a wait too. */
static uint64_t waited_ms(const struct wait_node *client, const struct endpoint *connection)
{
    return connection->quiet_ms ? connection->quiet_ms : client->waited_ms;
}

static const struct holding *find_servers(const struct wait_graph *graph,
                                          const struct wait_node *client,
                                          const struct endpoint *connection, size_t *count)
{
    const struct holding *servers = holdings_find(&graph->holdings, client->actor.process->host,
                                                  endpoint_other_end(connection), count);
    *count = min_size(*count, MOST_SERVERS);
    return servers;
}

/* A runtime's thread polls on behalf of tasks, which say better who waits. */
static bool polls_for_tasks(const struct actor *actor)
{
    return actor->thread && wait_is_epoll(actor->wait) &&
           tasks_next_descriptor_wait(&actor->process->tasks, &(struct task_cursor){0});
}

const struct endpoint *unanswered_connection(const struct wait_graph *graph,
                                             const struct wait_node *client)
{
    if (client->edge.kind != RESOURCE_DATA || !client->shown || !client->present)
        return NULL;
    const struct wait *wait = client->actor.wait;
    const struct endpoint *longest = NULL;
    for (size_t i = 0; i < wait->endpoint_count; i++) {
        const struct endpoint *connection = &wait->endpoints[i];
        size_t count;
        if (endpoint_is_unanswered(connection) && waited_ms(client, connection) >= LONG_WAIT_MS &&
            (!longest || waited_ms(client, connection) > waited_ms(client, longest)) &&
            find_servers(graph, client, connection, &count))
            longest = connection;
    }
    return longest && !polls_for_tasks(&client->actor) ? longest : NULL;
}

static bool only_idles(const struct wait_graph *graph, uint32_t process)
{
    const struct wait_edge *members = &graph->nodes[graph->process_node[process]].edge;
    struct backtrace backtrace = {0};
    bool idles = members->holder_count > 0;
    for (size_t i = 0; idles && i < members->holder_count; i++) {
        const struct actor *member = &graph->nodes[members->holders[i]].actor;
        backtrace_fill_actor(&backtrace, graph->snapshot, member);
        idles = actor_is_idle(member, &backtrace);
    }
    backtrace_deinit(&backtrace);
    return idles;
}

/* A server that hangs may also have leaked its listener to helpers, but then it does not idle. */
static bool is_supervisor(const struct wait_graph *graph, uint32_t process,
                          const struct holding *holders, size_t count)
{
    const struct process *processes = graph->snapshot->processes;
    for (size_t i = 0; i < count; i++)
        if (processes[holders[i].process].parent == processes[process].pid &&
            !only_idles(graph, holders[i].process))
            return only_idles(graph, process);
    return false;
}

/* A pool's supervisor holds the listener too, but only its workers have connections. Where they
 * hang before their first one, the supervisor is known as their idle parent. */
static struct id_list choose_servers(const struct wait_graph *graph, const struct wait_node *client,
                                     const struct endpoint *connection)
{
    size_t count;
    const struct holding *holders = find_servers(graph, client, connection, &count);
    const struct process *processes = graph->snapshot->processes;
    bool any_serves = false;
    for (size_t i = 0; i < count; i++)
        any_serves |= processes[holders[i].process].descriptors.accepted > 0;
    struct id_list servers = {0};
    for (size_t i = 0; i < count; i++) {
        const bool serves = any_serves ? processes[holders[i].process].descriptors.accepted > 0
                                       : !is_supervisor(graph, holders[i].process, holders, count);
        if (serves &&
            (!servers.count || servers.ids[servers.count - 1] != (int32_t)holders[i].process))
            *PUSH(servers.ids, servers.count) = (int32_t)holders[i].process;
    }
    return servers;
}

static void blame_servers(const struct wait_graph *graph, const struct id_list *servers,
                          struct finding *finding)
{
    for (size_t i = 0; i < servers->count; i++) {
        struct finding share = {0};
        culprits_choose(graph, &graph->nodes[graph->process_node[servers->ids[i]]], &share);
        bool any_runs = false;
        for (size_t c = 0; c < share.cause_count; c++)
            any_runs |= share.causes[c].thread && share.causes[c].thread->state == 'R';
        for (size_t c = 0; c < share.cause_count; c++) {
            /* Beside a thread that spins, those that wait for a signal only wait for work. */
            if (any_runs && share.causes[c].diagnosis->lock.use == LOCK_SIGNAL)
                continue;
            share.causes[c].diagnosis->is_cause = true;
            *PUSH(finding->causes, finding->cause_count) = share.causes[c];
        }
        free(share.causes);
    }
}

static void add_client(struct wait_graph *graph, size_t index, const struct endpoint *connection,
                       struct table *by_server)
{
    struct wait_node *client = &graph->nodes[index];
    const struct id_list servers = choose_servers(graph, client, connection);
    if (!servers.count)
        return;
    const size_t known = graph->nodes[graph->process_node[*servers.ids]].finding;
    const size_t number = known != NOT_FOUND
                              ? known
                              : wait_graph_finding(graph, FINDING_UNANSWERED, ROOT_PROCESS,
                                                   by_server, (uint32_t)*servers.ids);
    struct finding *finding = &graph->snapshot->findings[number];
    const uint64_t waited = waited_ms(client, connection);
    if (known == NOT_FOUND) {
        if (!finding->connection) {
            blame_servers(graph, &servers, finding);
            finding->connection = connection;
            finding->shortest_ms = waited;
        }
        finding->shortest_ms = min_u64(finding->shortest_ms, waited);
        finding->longest_ms = max_u64(finding->longest_ms, waited);
    }
    /* A client may itself be the cause of a finding, or a part of the server that it waits for. */
    if (client->finding == NOT_FOUND && !client->actor.diagnosis->is_cause)
        wait_graph_claim(graph, index, number, false);
    else if (client->finding != number)
        *PUSH(finding->waiters, finding->waiter_count) = client->actor;
    free(servers.ids);
}

static bool is_unexplained(const struct wait_graph *graph, const struct wait_node *client)
{
    return client->finding == NOT_FOUND ||
           (graph->snapshot->findings[client->finding].kind == FINDING_BLOCKED &&
            client->actor.diagnosis->is_cause);
}

/* Where a process is its own only server, blaming it would add nothing to a finding that has
 * already shown the trouble within it, except its bystanders. */
static bool asks_only_itself(const struct wait_graph *graph, const struct wait_node *client,
                             const struct endpoint *connection)
{
    size_t count;
    const struct holding *servers = find_servers(graph, client, connection, &count);
    for (size_t i = 0; i < count; i++)
        if (servers[i].process != client->actor.ref.process)
            return false;
    return true;
}

bool find_unanswered(struct wait_graph *graph)
{
    struct table by_server = {0};
    bool any = false;
    AUTO_FREE bool *has_cause = ALLOCATE(bool, graph->snapshot->process_count);
    for (size_t i = 0; i < graph->snapshot->finding_count; i++) {
        const struct finding *finding = &graph->snapshot->findings[i];
        if (finding->kind == FINDING_BLOCKED && finding->root != ROOT_PROCESS)
            has_cause[finding->causes->ref.process] = true;
    }
    for (size_t i = 0; i < graph->node_count; i++) {
        const struct wait_node *client = &graph->nodes[i];
        const struct endpoint *connection = unanswered_connection(graph, client);
        if (!connection || client->actor.wait->progress != PROGRESS_NONE ||
            !is_unexplained(graph, client) ||
            (has_cause[client->actor.ref.process] && asks_only_itself(graph, client, connection)))
            continue;
        add_client(graph, i, connection, &by_server);
        any = true;
    }
    table_deinit(&by_server);
    return any;
}
