-- The last round's bad input raises an error in C, below a trace.
local buffer = require "string.buffer"
local inputs = {}
for i = 1, 200 do inputs[i] = buffer.encode(i) end
inputs[200] = "\31"
print(pcall(function()
    for i = 1, #inputs do buffer.decode(inputs[i]) end
end))
