package shape

// cloudWatchRows takes a message of a subscription, or a row that was made from one.
func (s *Shaper) cloudWatchRows(i int) int {
	var events int
	var isControl, hasGroup bool
	start := len(s.out.data)
	end := s.members(i, func(m member) int {
		key := string(s.key(m))
		if key == "owner" || key == "logGroup" || key == "logStream" {
			hasGroup = hasGroup || key == "logGroup"
			s.copyKey(m)
			end := s.copyText(m.value)
			s.write(",")
			return end
		}
		end := s.skip(m.value)
		if key == "logEvents" {
			events = m.value
		} else if key == "messageType" && end >= 0 {
			isControl = string(s.text.Bytes(m.value, end)) == `"CONTROL_MESSAGE"`
		}
		return end
	})
	// The keys come in any order, so the rows can be written only now.
	s.header, s.out.data = append(s.header[:0], s.out.data[start:]...), s.out.data[:start]
	switch {
	case end >= 0 && isControl:
		s.filter(i)
		return end
	case end >= 0 && events > 0:
		if s.elements(events, s.logEvent) >= 0 {
			return end
		}
	case end >= 0 && hasGroup && s.find(i, "message") > 0:
		s.header = s.header[:0]
		return s.logEvent(i)
	}
	return s.refuse(i, "is no message of a CloudWatch Logs subscription, which has an array of objects in logEvents", leaveOut)
}

func (s *Shaper) logEvent(i int) int {
	s.write("{")
	s.out.data = append(s.out.data, s.header...)
	end := s.members(i, func(m member) (end int) {
		s.copyKey(m)
		if string(s.key(m)) != "timestamp" {
			end = s.copyText(m.value)
		} else if end = s.skip(m.value); end >= 0 && !s.writeMillis(s.text.Bytes(m.value, end)) {
			s.copy(m.value, end)
		}
		s.write(",")
		return end
	})
	s.close('}')
	s.endLine(i)
	return end
}
