%% The workloads of docs/performance.md on Erlang/OTP.
%% Prints one JSON object per line. Logging is off, which favours OTP.
-module(otp_bench).
-export([main/1, init/1, start_child/1, child/2, start_named/3, named_child/2, are_all_resolved/1]).

main([Workload, Size]) ->
    logger:set_primary_config(level, none),
    process_flag(trap_exit, true),
    N = list_to_integer(Size),
    [io:format("{\"system\":\"otp\",\"workload\":\"~s\",\"n\":~b,\"metric\":\"~s\",\"value\":~.3f}~n",
               [Workload, N, Metric, float(Value)])
     || {Metric, Value} <- run(list_to_atom(Workload), N)],
    halt().

%% A new supervisor every 500 restarts: past 1,000 in one period, OTP's restart
%% history costs linear time, which the storm workload measures instead.
run(restart, N) ->
    Round = fun(_, Pid) -> measure_us(fun() -> Pid ! crash, wait_for_start() end) end,
    Batch = fun(_) ->
        {_, [First]} = start_tree(one_for_one, 1),
        element(1, lists:mapfoldl(Round, First, lists:seq(1, 500)))
    end,
    Sorted = lists:sort(lists:flatmap(Batch, lists:seq(1, max(1, N div 500)))),
    Count = length(Sorted),
    [{p50_us, lists:nth(Count div 2, Sorted)}, {p99_us, lists:nth(Count * 99 div 100, Sorted)}];
run(storm, N) ->
    {_, Pids} = start_tree(one_for_one, N),
    {Us, _} = measure_us(fun() -> [P ! crash || P <- Pids], wait_for_starts(N) end),
    [{total_ms, Us / 1000}];
run(dynamic_storm, N) ->
    {_, Pids} = start_pool(N),
    {Us, _} = measure_us(fun() -> [P ! crash || P <- Pids], wait_for_starts(N) end),
    [{total_ms, Us / 1000}];
run(group, N) ->
    {_, First} = start_tree(one_for_all, N),
    Round = fun(_, [P | _]) -> measure_us(fun() -> P ! crash, wait_for_starts(N) end) end,
    {Times, _} = lists:mapfoldl(Round, First, lists:seq(1, 21)),
    [{p50_ms, lists:nth(11, lists:sort(Times)) / 1000}];
run(static, N) -> measure_start_stop(N, fun() -> start_tree(one_for_one, N) end);
run(dynamic, N) -> measure_start_stop(N, fun() -> start_pool(N) end);
run(register, N) ->
    Nodes = start_cluster(),
    Names = [{name, I} || I <- lists:seq(1, N)],
    Pids = [spawn(fun() -> receive stop -> ok end end) || _ <- Names],
    {Us, _} = measure_us(fun() ->
        [yes = global:register_name(Name, P) || {Name, P} <- lists:zip(Names, Pids)],
        [true = erpc:call(Node, ?MODULE, are_all_resolved, [Names]) || {_, Node} <- Nodes]
    end),
    Rounds = max(1, 1000000 div N),
    {LookupUs, _} = measure_us(fun() -> [true = are_all_resolved(Names) || _ <- lists:seq(1, Rounds)] end),
    [{total_ms, Us / 1000}, {lookup_ns, LookupUs * 1000 / (Rounds * N)}];
run(failover, N) ->
    [{_, Victim}, {_, Spare}] = start_cluster(),
    Names = [{name, I} || I <- lists:seq(1, N)],
    Specs = [#{id => Name, start => {?MODULE, start_named, [Name, [Victim, Spare], self()]}}
             || Name <- Names],
    {ok, _} = supervisor:start_link(?MODULE, {one_for_one, Specs}),
    wait_for_starts(N),
    ShellPort = open_port({spawn, "sh"}, []),
    KillCommand = "kill -9 " ++ erpc:call(Victim, os, getpid, []) ++ "\n",
    timer:sleep(200),
    {Us, _} = measure_us(fun() ->
        port_command(ShellPort, KillCommand),
        [Spare = node(P) || P <- wait_for_starts(N)],
        true = are_all_resolved(Names)
    end),
    [{total_ms, Us / 1000}].

measure_start_stop(N, Start) ->
    Before = get_resident_bytes(),
    {StartUs, {Sup, _}} = measure_us(Start),
    Bytes = (get_resident_bytes() - Before) / N,
    {StopUs, _} = measure_us(fun() -> exit(Sup, shutdown), receive {'EXIT', Sup, _} -> ok end end),
    [{start_ms, StartUs / 1000}, {stop_ms, StopUs / 1000}, {bytes_per_child, Bytes}].

start_tree(Strategy, N) ->
    Specs = [#{id => I, start => {?MODULE, start_child, [self()]}} || I <- lists:seq(1, N)],
    {ok, Sup} = supervisor:start_link(?MODULE, {Strategy, Specs}),
    {Sup, wait_for_starts(N)}.

start_pool(N) ->
    Spec = #{id => child, start => {?MODULE, start_child, [self()]}},
    {ok, Sup} = supervisor:start_link(?MODULE, {simple_one_for_one, [Spec]}),
    {Sup, [begin {ok, _} = supervisor:start_child(Sup, []), wait_for_start() end || _ <- lists:seq(1, N)]}.

init({Strategy, Specs}) ->
    {ok, {#{strategy => Strategy, intensity => 100000000, period => 1}, Specs}}.

start_child(Client) -> proc_lib:start_link(?MODULE, child, [self(), Client]).

child(Parent, Client) ->
    proc_lib:init_ack(Parent, {ok, self()}),
    Client ! {up, self()},
    receive crash -> exit(crashed) end.

%% OTP has no placement: take the first candidate that is still connected.
start_named(Name, Candidates, Client) ->
    [Node | _] = [C || C <- Candidates, lists:member(C, nodes())],
    Pid = spawn_link(Node, ?MODULE, named_child, [self(), Client]),
    yes = global:re_register_name(Name, Pid),
    Pid ! {registered, self()},
    {ok, Pid}.

named_child(Parent, Client) ->
    receive {registered, Parent} -> Client ! {up, self()} end,
    receive crash -> exit(crashed) end.

are_all_resolved(Names) -> lists:all(fun(Name) -> is_pid(global:whereis_name(Name)) end, Names).

start_cluster() ->
    Args = ["-pa", filename:dirname(code:which(?MODULE)), "-kernel", "logger_level", "none",
            "-kernel", "inet_dist_use_interface", "{127,0,0,1}",
            "-setcookie", atom_to_list(erlang:get_cookie())],
    Start = fun() ->
        {ok, Peer, Node} = peer:start(#{name => peer:random_name(), host => "127.0.0.1",
                                        longnames => true, args => Args}),
        {Peer, Node}
    end,
    Nodes = [Start(), Start()],
    timer:sleep(500),
    [ok = erpc:call(Node, global, sync, []) || Node <- [node() | nodes()]],
    Nodes.

wait_for_start() -> receive {up, Pid} -> Pid end.
wait_for_starts(N) -> [wait_for_start() || _ <- lists:seq(1, N)].

measure_us(Fun) ->
    Start = erlang:monotonic_time(nanosecond),
    Result = Fun(),
    {(erlang:monotonic_time(nanosecond) - Start) / 1000, Result}.

get_resident_bytes() ->
    {ok, Statm} = file:read_file("/proc/self/statm"),
    4096 * binary_to_integer(lists:nth(2, binary:split(Statm, <<" ">>, [global]))).
