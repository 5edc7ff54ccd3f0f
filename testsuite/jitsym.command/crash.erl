-module(crash).
-export([main/0]).

main() ->
    outer(abort) + 1.

outer(How) ->
    inner(How) + 1.

inner(How) ->
    apply(erlang, list_to_atom("halt"), [How]) + 1.
