package scim

import (
	"cmp"
	"slices"
)

const (
	opAdd     = "add"
	opReplace = "replace"
	opRemove  = "remove"
)

// A step is one PATCH operation on one attribute (RFC 7644, section 3.5.2).
type step struct {
	op    string
	path  path
	value any
}

func (s step) apply(o object) (err error) {
	s.value = clone(s.value)
	if s.value == nil {
		s.op = opRemove
	}
	if s.path.extension == "" {
		return s.applyIn(o)
	}
	o.within(s.path.extension, func(extension object) { err = s.applyIn(extension) })
	return err
}

func (s step) applyIn(o object) error {
	p := s.path
	_, isList := o.get(p.name).([]any)
	isList = p.defined.MultiValued || isList && p.defined.Name == ""
	switch {
	case p.where != nil, isList && p.sub != "":
		return s.applyToSome(o)
	case isList:
		s.applyToList(o)
	case p.sub != "":
		o.within(p.name, func(parts object) { s.assign(parts, p.sub) })
	default:
		s.assign(o, p.name)
	}
	return nil
}

// assign changes a single value. Sub-attributes that the step does not mention
// stay (RFC 7644, section 3.5.2.3).
func (s step) assign(o object, name string) {
	current, wasComplex := o.get(name).(object)
	parts, isComplex := s.value.(object)
	switch {
	case s.op == opRemove:
		o.set(name, nil)
	case wasComplex && isComplex:
		merge(current, parts)
	default:
		o.set(name, clone(s.value))
	}
}

func merge(into, from object) {
	for _, f := range from {
		into.set(f.name, clone(f.value))
	}
}

func (s step) applyToList(o object) {
	name, given := s.path.name, asList(s.value)
	list := asList(o.get(name))
	switch {
	case s.op == opReplace:
		o.set(name, given)
	case s.op == opAdd:
		had := setOf(list, encode)
		for _, item := range given {
			if key := string(encode(item)); !had[key] {
				if isPrimary(item) {
					clearPrimary(list)
				}
				list, had[key] = append(list, item), true
			}
		}
		setList(o, name, list)
	case s.value == nil:
		o.set(name, nil)
	default:
		// Entra names the values to remove, where the standard would use a filter.
		unwanted := setOf(given, identity)
		setList(o, name, slices.DeleteFunc(list, func(item any) bool { return unwanted[string(identity(item))] }))
	}
}

// applyToSome changes the values that the path's filter selects.
func (s step) applyToSome(o object) error {
	p := s.path
	list := asList(o.get(p.name))
	if s.op == opRemove && p.sub == "" {
		setList(o, p.name, slices.DeleteFunc(list, func(item any) bool { return matches(item, p.where) }))
		return nil
	}
	parts, isComplex := s.value.(object)
	if p.sub == "" && !isComplex {
		return badRequest(invalidValue, "The value for a filtered %.100s must be an object.", p.name)
	}

	var targets []object
	for _, item := range list {
		if target, ok := item.(object); ok && matches(target, p.where) {
			targets = append(targets, target)
		}
	}
	if len(targets) > maxTargets {
		return badRequest(tooMany, "A path may select at most %d values.", maxTargets)
	}
	if len(targets)*size(s.value) > maxWorkingSize {
		return errAttributesTooLarge
	}
	if targets == nil && s.op != opRemove {
		// Entra sets a first work address as emails[type eq "work"].value.
		created := object{}
		for _, c := range p.where {
			created.set(c.name, c.want)
		}
		list, targets = append(list, created), []object{created}
	}
	for _, target := range targets {
		if p.sub == "" {
			merge(target, parts)
		} else {
			s.assign(target, p.sub)
		}
		if isPrimary(target) {
			clearPrimary(list)
			target.set("primary", true)
		}
	}
	setList(o, p.name, list)
	return nil
}

func setList(o object, name string, list []any) {
	if len(list) == 0 {
		o.set(name, nil)
	} else {
		o.set(name, list)
	}
}

func setOf(list []any, key func(any) []byte) map[string]bool {
	set := make(map[string]bool, len(list))
	for _, item := range list {
		set[string(key(item))] = true
	}
	return set
}

// identity is an item's value if it has one, and otherwise all of it.
func identity(item any) []byte {
	parts, _ := item.(object)
	return encode(cmp.Or(parts.get("value"), item))
}

func isPrimary(item any) bool {
	parts, _ := item.(object)
	primary, _ := asBool(parts.get("primary"))
	return primary
}

// clearPrimary is called before a value becomes primary, since only one may be
// (RFC 7644, section 3.5.2).
func clearPrimary(list []any) {
	for _, item := range list {
		if parts, ok := item.(object); ok && isPrimary(parts) {
			parts.set("primary", false)
		}
	}
}
