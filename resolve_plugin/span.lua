-- Runs of frames, both ends included.

local span = {}

function span.new(first, last)
	return { first = first, last = last }
end

function span.parse(text, control)
	text = trimmed(text):gsub("\226\128\147", "-") -- an en dash
	if text == "" then
		return nil
	end
	local first, last = text:match("^(%-?%d+)%s*%-%s*(%-?%d+)$")
	first = tonumber(first or text:match("^%-?%d+$"))
	last = tonumber(last) or first
	if not first or last < first then
		fail("%s cannot be '%s'. Write one frame or a range, such as 0-49.", control, text)
	end
	return span.new(first, last)
end

function span.parse_list(text, control)
	local spans = {}
	for word in trimmed(text):gmatch("[^%s,]+") do
		spans[#spans + 1] = span.parse(word, control)
	end
	return spans
end

function span.text(frames, offset)
	return string.format("%d-%d", frames.first + (offset or 0), frames.last + (offset or 0))
end

function span.count(frames)
	return frames.last - frames.first + 1
end

function span.within(inner, outer)
	return inner.first >= outer.first and inner.last <= outer.last
end

function span.any_has(spans, frame)
	for _, frames in ipairs(spans) do
		if span.within(span.new(frame, frame), frames) then
			return true
		end
	end
	return false
end

function span.union(a, b)
	return span.new(math.min(a.first, b.first), math.max(a.last, b.last))
end

function span.clipped(a, b)
	return span.new(math.max(a.first, b.first), math.min(a.last, b.last))
end

function span.widened(frames, reach)
	return span.new(frames.first - reach, frames.last + reach)
end

return span
