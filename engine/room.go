package engine

// fillRoom fills in the decision's Remaining and Warnings, and its Rooms if they are asked for.
func (c *call) fillRoom(req *Request, d *Decision) {
	for i := range c.plan {
		s := &c.plan[i]
		d.Remaining = s.tighten(d.Remaining)
		if s.meter.warned != nil {
			d.Warnings = c.warn(&s.keyState, d.Allowed && s.charges, d.Warnings)
		}
	}
	if req.WithRooms {
		d.Rooms = c.rooms()
	}
}

func (c *call) rooms() []Room {
	rooms := make([]Room, 0, len(c.plan))
	for i := range c.plan {
		s := &c.plan[i]
		m := s.meter
		denies := s.denies && (!m.limit.Shadow || s.blockedUntil != 0)
		if !denies && (!s.counted() || m.limit.Shadow) {
			continue
		}
		r := Room{Limit: m.name, Kind: m.spec.kind, Unit: m.unit, Size: s.size, Remaining: s.room(), Window: s.Window, Denies: denies}
		if calendar := s.expiry.calendar; calendar != nil {
			r.Period = calendar.period
			r.Window, r.PeriodEndsIn = calendar.periodAt(c.now)
		}
		if s.live && s.fixedWait == 0 {
			r.ResetsIn = s.usage.fallsTo(0, s.runsOut).Sub(c.now)
		}
		rooms = append(rooms, r)
	}
	return rooms
}
