//! Checks on the attributes that the VM reads (JVMS 4.7). An attribute that is unknown, in the wrong place
//! or too new for the file's version is ignored.

use hashbrown::HashSet;
use smallvec::SmallVec;

use super::constants::{self, class_at, text_at};
use super::{first_repeat, modifiers, names};
use crate::attributes::{introduced_in, skip_attributes};
use crate::error::require;
use crate::reader::{Reader, counted_rows, rows};
use crate::{
    Attributes, Bci, Code, Constant, FieldInfo, FormatError, Indexes, Kind, MethodInfo, Outline, version,
};

type Outcome = Result<(), FormatError>;

/// How often an attribute may occur in a place.
enum Occurs {
    Once,
    Freely,
}

/// Checks each attribute with `check`, which reads a known attribute's body to its end, or answers none.
fn check_each<'a>(
    attributes: Attributes<'a>,
    mut check: impl FnMut(&[u8], &mut Reader<'a>) -> Result<Option<Occurs>, FormatError>,
) -> Outcome {
    let mut seen = SmallVec::<[_; 8]>::new();
    for (index, body) in attributes.entries() {
        let name = text_at(attributes.pool, index)?;
        if attributes.pool.major_version < introduced_in(name.as_bytes()) {
            continue;
        }
        let mut body = Reader::new(body);
        let Some(occurs) = check(name.as_bytes(), &mut body)? else { continue };
        require!(body.rest.is_empty(), "Wrong {name} attribute length");
        if let Occurs::Once = occurs {
            require!(!seen.contains(&name), "Multiple {name} attributes");
            seen.push(name);
        }
    }
    Ok(())
}

/// The attributes that classes, fields, methods and record components share.
fn check_common(class: &Outline, name: &[u8], body: &mut Reader) -> Result<Option<Occurs>, FormatError> {
    match name {
        b"Synthetic" | b"Deprecated" => return Ok(Some(Occurs::Freely)),
        b"Signature" => _ = text_at(class, body.u16()?)?,
        b"RuntimeVisibleAnnotations"
        | b"RuntimeInvisibleAnnotations"
        | b"RuntimeVisibleTypeAnnotations"
        | b"RuntimeInvisibleTypeAnnotations" => body.skip_rest(),
        _ => return Ok(None),
    }
    Ok(Some(Occurs::Once))
}

fn check_class_list(class: &Outline, body: &mut Reader) -> Outcome {
    Indexes(body.table(2)?).try_for_each(|index| class_at(class, index).map(drop))
}

pub(super) fn check_field(class: &Outline, field: &FieldInfo) -> Outcome {
    check_each(class.field_attributes(field), |name, body| {
        if name != b"ConstantValue" || !field.flags.is_static() {
            return check_common(class, name, body);
        }
        let descriptor = class.utf8(field.descriptor);
        let is_consistent = match (Kind::from_descriptor(descriptor).widened(), class.constant(body.u16()?)) {
            (Kind::Int, Constant::Integer(_)) | (Kind::Long, Constant::Long(_)) => true,
            (Kind::Float, Constant::Float(_)) | (Kind::Double, Constant::Double(_)) => true,
            (_, Constant::String(_)) => descriptor == "Ljava/lang/String;",
            _ => false,
        };
        require!(is_consistent, "Inconsistent constant value type");
        Ok(Some(Occurs::Once))
    })
}

pub(super) fn check_method(class: &Outline, method: &MethodInfo) -> Outcome {
    let mut has_code = false;
    check_each(class.method_attributes(method), |name, body| {
        match name {
            b"Code" => {
                has_code = true;
                check_code(class, method, body)?;
            }
            b"Exceptions" => check_class_list(class, body)?,
            b"MethodParameters" => {
                let count = body.u8()?;
                body.take(4 * usize::from(count))?;
            }
            b"RuntimeVisibleParameterAnnotations"
            | b"RuntimeInvisibleParameterAnnotations"
            | b"AnnotationDefault" => body.skip_rest(),
            _ => return check_common(class, name, body),
        }
        Ok(Some(Occurs::Once))
    })?;
    if method.flags.is_native() || method.flags.is_abstract() {
        require!(!has_code, "Code attribute in native or abstract methods");
    } else {
        require!(has_code, "Absent Code attribute in method that is not native or abstract");
    }
    Ok(())
}

fn check_code<'a>(class: &'a Outline, method: &MethodInfo, body: &mut Reader<'a>) -> Outcome {
    let code = Code::read(class, body)?;
    skip_attributes(body)?;
    let length = code.bytecode.len() as Bci;
    require!((1..=Code::MAX_LENGTH).contains(&length), "Invalid method Code length {length}");
    require!(class.argument_slots(method) <= code.max_locals, "Arguments can't fit into locals");
    for handler in code.handlers() {
        require!(handler.start < handler.end && handler.end <= length, "Illegal exception table range");
        require!(handler.target < length, "Illegal exception table handler");
        handler.catch_type.map(|index| class_at(class, index)).transpose()?;
    }
    check_each(code.attributes, |name, body| {
        match name {
            b"LineNumberTable" => {
                require!(
                    rows(body.table(4)?).all(|[start, _line]| Bci::from(start) < length),
                    "Invalid pc in LineNumberTable"
                );
            }
            b"LocalVariableTable" => {
                rows(body.table(10)?).try_for_each(|row| check_variable(&code, row, true))?
            }
            b"LocalVariableTypeTable" => {
                rows(body.table(10)?).try_for_each(|row| check_variable(&code, row, false))?
            }
            b"StackMapTable" => {
                body.skip_rest();
                return Ok(Some(Occurs::Once));
            }
            _ => return Ok(None),
        }
        Ok(Some(Occurs::Freely))
    })?;
    check_variables_match(&code)
}

/// Each variable is listed once, and only those listed have a generic type.
fn check_variables_match(code: &Code) -> Outcome {
    let variables = |table| {
        let rows = code.attributes.all(table).flat_map(counted_rows);
        rows.map(|[start, length, name, _type, slot]| [start, length, name, slot])
    };
    let mut listed = HashSet::new();
    let is_lenient = code.attributes.pool.major_version < version::JAVA_5;
    require!(
        is_lenient || variables("LocalVariableTable").all(|variable| listed.insert(variable)),
        "Duplicated LocalVariableTable attribute entry"
    );
    require!(
        listed.is_empty() || variables("LocalVariableTypeTable").all(|variable| listed.remove(&variable)),
        "LocalVariableTypeTable entry does not match a LocalVariableTable entry"
    );
    Ok(())
}

/// Checks a row whose type is a descriptor, or else a generic signature, which is for reflection to judge.
fn check_variable(code: &Code, [start, length, name, ty, slot]: [u16; 5], has_descriptor: bool) -> Outcome {
    let class = code.attributes.pool;
    let (name, ty) = (text_at(class, name)?, text_at(class, ty)?);
    let (start, end) = (usize::from(start), usize::from(start) + usize::from(length));
    require!(
        start < code.bytecode.len() && end <= code.bytecode.len(),
        "Invalid range of local variable {name}"
    );
    let slots = if has_descriptor {
        constants::check_field(name, ty)?;
        Kind::from_descriptor(ty).slots()
    } else {
        require!(names::is_field_name(name), "Illegal field name \"{name}\"");
        1
    };
    require!(code.has_local(slot, slots), "Invalid index {slot} of local variable {name}");
    Ok(())
}

pub(super) fn check_class(class: &Outline) -> Outcome {
    check_each(class.attributes(), |name, body| {
        match name {
            b"SourceFile" => _ = text_at(class, body.u16()?)?,
            b"SourceDebugExtension" => body.skip_rest(),
            b"InnerClasses" => check_inner_classes(class, body)?,
            b"EnclosingMethod" => {
                class_at(class, body.u16()?)?;
                let method = body.u16()?;
                let is_valid = method == 0 || matches!(class.constant(method), Constant::NameAndType { .. });
                require!(is_valid, "Invalid method index in EnclosingMethod attribute");
            }
            b"BootstrapMethods" => (0..body.u16()?).try_for_each(|_| check_bootstrap_method(class, body))?,
            b"NestHost" => _ = class_at(class, body.u16()?)?,
            b"NestMembers" => check_class_list(class, body)?,
            b"PermittedSubclasses" => {
                require!(!class.flags.is_final(), "PermittedSubclasses attribute in final class");
                check_class_list(class, body)?;
            }
            b"Record" => (0..body.u16()?).try_for_each(|_| check_record_component(class, body))?,
            _ => return check_common(class, name, body),
        }
        Ok(Some(Occurs::Once))
    })?;
    let has = |name| class.attributes().get(name).is_some();
    require!(!(has("NestHost") && has("NestMembers")), "Conflicting NestHost and NestMembers attributes");
    for inner in class.inner_classes() {
        require!(
            modifiers::suit_class(class, inner.flags),
            "Illegal inner class modifiers {:#X}",
            inner.flags
        );
    }
    let bootstrap_methods = class.bootstrap_methods().count();
    for index in 1..class.pool_len() {
        if let Some(bootstrap) = class.bootstrap_of(index) {
            require!(usize::from(bootstrap) < bootstrap_methods, "Missing bootstrap method {bootstrap}");
        }
    }
    Ok(())
}

fn check_inner_classes(class: &Outline, body: &mut Reader) -> Outcome {
    let table = rows(body.table(8)?);
    for [inner, outer, name, _flags] in table.clone() {
        class_at(class, inner)?;
        require!(inner != outer, "Class is both outer and inner class");
        require!(outer == 0 || !class_at(class, outer)?.starts_with("["), "Outer class is an array class");
        if name != 0 {
            text_at(class, name)?;
        }
    }
    if class.major_version < version::JAVA_5 {
        body.skip_rest();
    } else {
        require!(first_repeat(table).is_none(), "Duplicate entry in InnerClasses attribute");
    }
    Ok(())
}

fn check_bootstrap_method(class: &Outline, body: &mut Reader) -> Outcome {
    let handle = body.u16()?;
    require!(
        matches!(class.constant(handle), Constant::MethodHandle { .. }),
        "Bootstrap method {handle} is not a method handle"
    );
    for argument in Indexes(body.table(2)?) {
        require!(
            class.constant(argument).loaded_kind().is_some(),
            "Bootstrap argument {argument} is not loadable"
        );
    }
    Ok(())
}

fn check_record_component<'a>(class: &'a Outline, body: &mut Reader<'a>) -> Outcome {
    constants::check_field(text_at(class, body.u16()?)?, text_at(class, body.u16()?)?)?;
    let attributes = Attributes::new(class, body.rest);
    skip_attributes(body)?;
    check_each(attributes, |name, body| check_common(class, name, body))
}
