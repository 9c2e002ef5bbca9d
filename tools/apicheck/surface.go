package main

import (
	"errors"
	"fmt"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// A fact is something about an exported name that a program may rely on.
type fact struct {
	// name is such as "scheduler.Job.Timeout", with the package's path inside the module.
	name string
	// text is such as "field time.Duration".
	text string
}

// surface is the exported API of a module.
type surface struct {
	module string
	facts  []fact
	// exported has each type name that a program can write. Aliases are resolved.
	exported map[string]types.Type
	// spelling is the one name by which facts refer to a type of the module.
	spelling map[*types.TypeName]string
}

// load reads the API of the module in dir.
func load(dir string) (*surface, error) {
	loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes | packages.NeedModule}, "./...")
	if err != nil {
		return nil, err
	}
	if len(loaded) == 0 || packages.PrintErrors(loaded) > 0 {
		return nil, errors.New("the module does not build")
	}
	s := &surface{module: loaded[0].Module.Path, exported: map[string]types.Type{}, spelling: map[*types.TypeName]string{}}
	objects := map[string]types.Object{}
	for _, p := range loaded {
		if p.Name == "main" || slices.Contains(strings.Split(p.PkgPath, "/"), "internal") {
			continue
		}
		for _, name := range p.Types.Scope().Names() {
			if object := p.Types.Scope().Lookup(name); object.Exported() {
				objects[s.qualified(object)] = object
			}
		}
	}
	names := slices.Sorted(maps.Keys(objects))
	for _, name := range names {
		if declared, ok := objects[name].(*types.TypeName); ok {
			s.export(name, declared)
		}
	}
	for _, name := range names {
		s.describe(name, objects[name])
	}
	return s, nil
}

func (s *surface) qualified(object types.Object) string {
	if object.Pkg() == nil {
		return object.Name()
	}
	return strings.TrimPrefix(object.Pkg().Path(), s.module+"/") + "." + object.Name()
}

func (s *surface) owns(named *types.Named) bool {
	p := named.Obj().Pkg()
	return p != nil && strings.HasPrefix(p.Path()+"/", s.module+"/")
}

// export notes a type's name. Its spelling is its declared name if programs can write that, or else its first alias.
func (s *surface) export(name string, declared *types.TypeName) {
	target := types.Unalias(declared.Type())
	s.exported[name] = target
	if named, ok := target.(*types.Named); ok && s.owns(named) && named == named.Origin() {
		if !declared.IsAlias() || s.spelling[named.Obj()] == "" {
			s.spelling[named.Obj()] = name
		}
	}
}

func (s *surface) add(name, text string) { s.facts = append(s.facts, fact{name, text}) }

func (s *surface) describe(name string, object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		s.add(name, "const "+s.spell(object.Type())+" = "+object.Val().ExactString())
	case *types.Var:
		s.add(name, "var "+s.spell(object.Type()))
	case *types.Func:
		s.add(name, s.spell(object.Type()))
	case *types.TypeName:
		s.add(name, "type "+s.spell(object.Type()))
		if named, ok := s.exported[name].(*types.Named); ok && s.owns(named) {
			s.describeType(name, named)
		}
	}
}

func (s *surface) describeType(name string, named *types.Named) {
	switch underlying := named.Underlying().(type) {
	case *types.Struct:
		s.add(name, "is a struct")
		s.describeFields(name, underlying, "field ", map[*types.Struct]bool{})
	case *types.Interface:
		if isSealed(underlying) {
			s.add(name, "is an interface")
			s.describeImplementations(name, underlying)
		} else { // a further method would break a program's own implementation
			s.add(name, "is "+s.spell(underlying))
		}
	default:
		s.add(name, "is "+s.spell(underlying))
	}
	if named.TypeParams().Len() > 0 {
		s.add(name, "takes "+s.spellConstraints(named.TypeParams()))
	}
	if types.Comparable(named) {
		s.add(name, "is comparable")
	}
	ofValue := types.NewMethodSet(named)
	for method := range ofValue.Methods() {
		if method.Obj().Exported() {
			s.add(name+"."+method.Obj().Name(), "method "+s.spell(method.Type()))
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		if method.Obj().Exported() && ofValue.Lookup(nil, method.Obj().Name()) == nil {
			s.add(name+"."+method.Obj().Name(), "pointer method "+s.spell(method.Type()))
		}
	}
}

// describeFields tells a struct's own fields from promoted ones, which a literal cannot set.
func (s *surface) describeFields(name string, fields *types.Struct, kind string, seen map[*types.Struct]bool) {
	seen[fields] = true
	for field := range fields.Fields() {
		if field.Exported() {
			s.add(name+"."+field.Name(), kind+s.spell(field.Type()))
		}
		inner := field.Type().Underlying()
		if pointer, ok := inner.(*types.Pointer); ok {
			inner = pointer.Elem().Underlying()
		}
		if embedded, ok := inner.(*types.Struct); ok && field.Embedded() && !seen[embedded] {
			s.describeFields(name, embedded, "promoted field ", seen)
		}
	}
}

// isSealed reports whether only the interface's own package can implement it.
func isSealed(i *types.Interface) bool {
	return slices.ContainsFunc(slices.Collect(i.Methods()), func(m *types.Func) bool { return !m.Exported() })
}

func (s *surface) describeImplementations(name string, sealed *types.Interface) {
	for _, other := range slices.Sorted(maps.Keys(s.exported)) {
		if t := s.exported[other]; other != name && (types.Implements(t, sealed) || types.Implements(types.NewPointer(t), sealed)) {
			s.add(other, "implements "+s.spell(s.exported[name]))
		}
	}
}

// spell writes a type without aliases and without the names of parameters.
func (s *surface) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		if t.TypeArgs().Len() > 0 {
			return s.spellName(t.Origin()) + "[" + s.spellAll(slices.Collect(t.TypeArgs().Types())) + "]"
		}
		return s.spellName(t)
	case *types.Basic:
		return types.Typ[t.Kind()].Name()
	case *types.TypeParam:
		return fmt.Sprint("T", t.Index())
	case *types.Pointer:
		return "*" + s.spell(t.Elem())
	case *types.Slice:
		return "[]" + s.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), s.spell(t.Elem()))
	case *types.Map:
		return "map[" + s.spell(t.Key()) + "]" + s.spell(t.Elem())
	case *types.Chan:
		return [...]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + s.spell(t.Elem())
	case *types.Signature:
		return s.spellSignature(t)
	case *types.Struct:
		var fields []string
		for field := range t.Fields() {
			fields = append(fields, field.Name()+" "+s.spell(field.Type()))
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	case *types.Interface:
		if !t.IsMethodSet() {
			return t.String()
		}
		var methods []string
		for method := range t.Methods() {
			methods = append(methods, method.Name()+" "+s.spell(method.Type()))
		}
		return "interface{" + strings.Join(methods, "; ") + "}"
	default:
		return t.String()
	}
}

// spellName also describes a type of the module that programs can reach but cannot name.
func (s *surface) spellName(named *types.Named) string {
	if !s.owns(named) {
		return s.qualified(named.Obj())
	}
	if s.spelling[named.Obj()] == "" {
		s.spelling[named.Obj()] = s.qualified(named.Obj())
		s.describeType(s.spelling[named.Obj()], named)
	}
	return s.spelling[named.Obj()]
}

func (s *surface) spellSignature(f *types.Signature) string {
	text := "func" + s.spellConstraints(f.TypeParams()) + "(" + s.spellTuple(f.Params())
	if f.Variadic() {
		text += " ..."
	}
	if f.Results().Len() == 0 {
		return text + ")"
	}
	return text + ") (" + s.spellTuple(f.Results()) + ")"
}

func (s *surface) spellConstraints(parameters *types.TypeParamList) string {
	if parameters.Len() == 0 {
		return ""
	}
	var constraints []types.Type
	for parameter := range parameters.TypeParams() {
		constraints = append(constraints, parameter.Constraint())
	}
	return "[" + s.spellAll(constraints) + "]"
}

func (s *surface) spellTuple(tuple *types.Tuple) string {
	var all []types.Type
	for variable := range tuple.Variables() {
		all = append(all, variable.Type())
	}
	return s.spellAll(all)
}

func (s *surface) spellAll(all []types.Type) string {
	texts := make([]string, len(all))
	for i, t := range all {
		texts[i] = s.spell(t)
	}
	return strings.Join(texts, ", ")
}
