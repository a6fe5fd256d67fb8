// Package sliceset treats short lists, such as scopes, as sets that keep their order. No function
// changes its arguments.
package sliceset

import "slices"

// Union returns a, followed by what only b has. The result may share a's array.
func Union[T comparable](a, b []T) []T {
	a = slices.Clip(a)
	for _, item := range b {
		if !slices.Contains(a, item) {
			a = append(a, item)
		}
	}
	return a
}

// Distinct returns a new list with the items of the lists, each once.
func Distinct[T comparable](lists ...[]T) []T {
	var all []T
	for _, list := range lists {
		all = Union(all, list)
	}
	return all
}

// Intersection returns a new list with the items of a that b has too.
func Intersection[T comparable](a, b []T) []T {
	return slices.DeleteFunc(slices.Clone(a), func(item T) bool { return !slices.Contains(b, item) })
}

// ContainsAll reports whether have has all of want.
func ContainsAll[T comparable](have, want []T) bool {
	return !slices.ContainsFunc(want, func(item T) bool { return !slices.Contains(have, item) })
}
