-- For wrk: posts the lines of the file args[1] in turn, with the headers given by -H.
local requests, sent = {}, 0

function init(args)
    for body in io.lines(args[1]) do
        requests[#requests + 1] = wrk.format("POST", "/", nil, body)
    end
end

function request()
    sent = sent + 1
    return requests[sent % #requests + 1]
end
