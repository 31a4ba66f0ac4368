//! MIR as text, for people who tune the compiler.

use std::fmt::{Display, Formatter, Result};

use super::{Access, Cfg, Graph, Op, Order, Precedent, SiteId, StateId, Terminator, Type, Value};

impl Display for Graph {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let mut printer = Printer { graph: self, shown: vec![false; self.states.len()], f };
        for block in Cfg::new(self).order {
            let data = &self[block];
            let params: Vec<_> = data.params.iter().map(|&p| format!("{p:?}: {:?}", self[p].ty)).collect();
            writeln!(printer.f, "{block:?}({}):  ; frequency {:.3}", params.join(", "), data.frequency)?;
            data.nodes.iter().try_for_each(|&value| printer.node(value))?;
            printer.terminator(&data.end)?;
        }
        self.assumptions.iter().try_for_each(|assumption| writeln!(f, "assumes {assumption:?}"))
    }
}

struct Printer<'a, 'f> {
    graph: &'a Graph,
    /// The states that have been spelt out.
    shown: Vec<bool>,
    f: &'a mut Formatter<'f>,
}

impl Printer<'_, '_> {
    fn node(&mut self, value: Value) -> Result {
        let node = &self.graph[value];
        write!(self.f, "    ")?;
        if node.ty != Type::Void {
            write!(self.f, "{value:?}: {:?} = ", node.ty)?;
        }
        let operation = match node.op {
            Op::Unary(op) => format!("{op:?}"),
            Op::Binary(op) => format!("{op:?}"),
            Op::Vector(op) => format!("{op:?}"),
            Op::Compare(condition) => format!("{condition:?}"),
            Op::Load(access) => format!("Load {}", describe(access)),
            Op::Store { access, precedent: Precedent::Allocation } => {
                format!("Initialize {}", describe(access))
            }
            Op::Store { access, .. } => format!("Store {}", describe(access)),
            Op::Atomic(op, access) => format!("{op:?} {}", describe(access)),
            Op::Guard { expect, reason } => format!("Guard {reason:?} unless {expect}"),
            Op::CallLeaf(leaf) => format!("CallLeaf {}", leaf.name),
            op => format!("{op:?}"),
        };
        write!(self.f, "{operation} [{}]", self.list(&node.args))?;
        self.position(node.site, node.state)
    }

    fn terminator(&mut self, end: &Terminator) -> Result {
        let args = self.list(end.args());
        match end {
            Terminator::Open => writeln!(self.f, "    Open"),
            Terminator::Jump(target, _) => writeln!(self.f, "    Jump {target:?}({args})"),
            Terminator::Branch { if_true, if_false, .. } => {
                writeln!(self.f, "    Branch {args} ? {if_true:?} : {if_false:?}")
            }
            Terminator::Switch { cases, default, .. } => {
                writeln!(self.f, "    Switch {args} {cases:?} else {default:?}")
            }
            Terminator::Catch { normal, handler } => {
                writeln!(self.f, "    Catch {handler:?} else {normal:?}")
            }
            Terminator::Return(_) => writeln!(self.f, "    Return {args}"),
            Terminator::Throw(_) => writeln!(self.f, "    Throw {args}"),
            Terminator::Deoptimize(trap) => {
                write!(self.f, "    Deoptimize {:?}", trap.reason)?;
                self.position(Some(trap.site), Some(trap.state))
            }
        }
    }

    /// Ends a line with its site and state, and spells out any frame that is new.
    fn position(&mut self, site: Option<SiteId>, mut state: Option<StateId>) -> Result {
        if let Some(state) = state {
            write!(self.f, " {state:?}")?;
        }
        writeln!(self.f, "{}", site.map_or(String::new(), |site| self.site(site)))?;
        while let Some(id) = state.filter(|id| !std::mem::replace(&mut self.shown[id.index()], true)) {
            let frame = &self.graph[id];
            let (locals, stack) = (self.slots(&frame.locals), self.slots(&frame.stack));
            write!(self.f, "        {id:?} = {:?} [{locals}] [{stack}]", frame.resume)?;
            for object in &frame.objects {
                let fields: Vec<_> = object.fields.iter().map(|field| field.value).collect();
                write!(self.f, " {:?}={:?}{{{}}}", object.id, object.class, self.list(&fields))?;
            }
            let caller = frame.caller.map_or(String::new(), |caller| format!(" in {caller:?}"));
            writeln!(self.f, "{caller}{}", self.site(frame.site))?;
            state = frame.caller;
        }
        Ok(())
    }

    fn site(&self, site: SiteId) -> String {
        let site = self.graph.sites.get(site.index());
        site.map_or(String::new(), |site| format!("  ; {:?} @{}", site.method, site.bci))
    }

    fn slots(&self, slots: &[Option<Value>]) -> String {
        let names: Vec<_> = slots.iter().map(|slot| slot.map_or("_".into(), |v| self.value(v))).collect();
        names.join(", ")
    }

    fn list(&self, values: &[Value]) -> String {
        values.iter().map(|&value| self.value(value)).collect::<Vec<_>>().join(", ")
    }

    fn value(&self, value: Value) -> String {
        match (self.graph[value].op, self.graph[value].ty) {
            (Op::Const(_), Type::Ref) => "null".into(),
            (Op::Const(bits), Type::F32) => format!("{:?}", f32::from_bits(bits as u32)),
            (Op::Const(bits), Type::F64) => format!("{:?}", f64::from_bits(bits as u64)),
            (Op::Const(bits), _) => bits.to_string(),
            (Op::Object(object), _) => format!("{object:?}"),
            (Op::Class(class), _) => format!("{class:?}"),
            (Op::Method(method), _) => format!("{method:?}"),
            _ => format!("{value:?}"),
        }
    }
}

fn describe(access: Access) -> String {
    let order = if access.order == Order::Plain { String::new() } else { format!("{:?} ", access.order) };
    format!("{order}{:?} {:?}+{}", access.kind, access.alias, access.offset)
}
