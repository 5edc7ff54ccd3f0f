// Crashes below one function of each of V8's tiers. Needs --allow-natives-syntax.
function optimised(callee) {
    return callee() + 1;
}

function baseline() {
    return optimised(process.abort) + 1;
}

function interpreted() {
    return baseline() + 1;
}

%PrepareFunctionForOptimization(optimised);
for (const callee of [() => 1, () => 2, () => 3])
    optimised(callee);
%OptimizeFunctionOnNextCall(optimised);
optimised(() => 4);
%CompileBaseline(baseline);

// With --perf-prof, V8 holds the newest functions back in a buffer of 2 MiB.
for (let i = 0; i < Number(process.argv[2]); i++)
    new Function(`return ${i}`)();
interpreted();
