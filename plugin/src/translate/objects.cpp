#include "attributes.hpp"
#include "translate/translator.hpp"

namespace cube::plugin {
namespace {

/// A longer list of constants is copied from a table, and not stored item by item.
constexpr unsigned max_listed_constants = 8;

/// Such a pointer's null is not zero.
bool holds_member_pointer(const ASTContext& context, QualType type) {
  type = context.getBaseElementType(type);
  const CXXRecordDecl* record = type->getAsCXXRecordDecl();
  if (record == nullptr) return type->isMemberDataPointerType();
  return any_part(record, [&](QualType part) { return holds_member_pointer(context, part); });
}

/// Such as `2.0i`, whose operator takes a `long double`.
bool is_suffixed_literal(const Expr* expression) {
  const auto* call = dyn_cast<CallExpr>(expression);
  const FunctionDecl* callee = call != nullptr ? call->getDirectCallee() : nullptr;
  return callee != nullptr && callee->getLiteralIdentifier() != nullptr;
}

bool is_zero_filled(const Expr* initialiser) {
  return isa<ImplicitValueInitExpr, CXXScalarValueInitExpr>(initialiser);
}

}  // namespace

void Objects::initialise(const Code& target, const Expr* initialiser) {
  const QualType built = initialiser->getType();
  if (!built->isRecordType() && !built->isArrayType()) {
    perform("store", target, type(built), values_.value(initialiser));
    return;
  }
  // The result of a consteval function exists only as a constant.
  const auto* list = dyn_cast<InitListExpr>(unwrap(initialiser));
  const bool is_table = list != nullptr && list->getNumInits() > max_listed_constants &&
                        context_.getBaseElementType(built)->isArithmeticType();
  const Expr* inner = initialiser;
  while (!isa<ConstantExpr>(inner) && inner != unwrap(inner)) {
    inner = isa<CXXDefaultArgExpr, CXXDefaultInitExpr>(inner) ? unwrap(inner)
                                                              : cast<Expr>(*inner->child_begin());
  }
  Expr::EvalResult constant;
  if ((isa<ConstantExpr>(inner) || is_suffixed_literal(inner) ||
       (is_table && constants_.is_closed(list))) &&
      inner->EvaluateAsRValue(constant, context_) && !constant.HasSideEffects) {
    const SourceLocation location = initialiser->getExprLoc();
    if (is_table) {
      perform("copy", target, constants_.constant_object(constant.Val, built, location),
              type(built));
    } else {
      constants_.store_constant(target, constant.Val, built, location);
    }
    return;
  }
  initialise_object(target, unwrap(initialiser));
}

void Objects::initialise_object(const Code& target, const Expr* initialiser) {
  const QualType built = initialiser->getType();
  const SourceLocation location = initialiser->getExprLoc();
  const auto* conversion = dyn_cast<CastExpr>(initialiser);
  const auto* operation = dyn_cast<BinaryOperator>(initialiser);
  if (const auto* construction = dyn_cast<CXXConstructExpr>(initialiser)) {
    construct(target, built, construction);
  } else if (const auto* inherited = dyn_cast<CXXInheritedCtorInitExpr>(initialiser)) {
    calls_.invoke({inherited->getConstructor(),
                   location,
                   {},
                   target,
                   functions_.own_arguments(),
                   bound_.base_within});
  } else if (const auto* invocation = dyn_cast<CallExpr>(initialiser)) {
    calls_.call(invocation, target);
  } else if (const auto* list = dyn_cast<InitListExpr>(initialiser)) {
    initialise_aggregate(target, list, list->inits(), list->getArrayFiller(),
                         list->getInitializedFieldInUnion());
  } else if (const auto* round = dyn_cast<CXXParenListInitExpr>(initialiser)) {
    initialise_aggregate(target, round, round->getInitExprs(), round->getArrayFiller(),
                         round->getInitializedFieldInUnion());
  } else if (const auto* lambda = dyn_cast<LambdaExpr>(initialiser)) {
    for (const auto [field, captured] :
         llvm::zip(lambda->getLambdaClass()->fields(), lambda->capture_inits())) {
      if (captured != nullptr) initialise_field(target, field, captured);
    }
  } else if (const auto* items = dyn_cast<CXXStdInitializerListExpr>(initialiser)) {
    const QualType array = items->getSubExpr()->getType();
    const auto fields = fields_of(built->getAsCXXRecordDecl());
    perform("store", places_.field_place(target, fields[0]), "type::pointer",
            with_scope("decay", places_.place(items->getSubExpr()), type(array)));
    perform("store", places_.field_place(target, fields[1]), "type::u64",
            concat("lit(", context_.getAsConstantArrayType(array)->getZExtSize(), "UL)"));
  } else if (const auto* compound = dyn_cast<CompoundLiteralExpr>(initialiser)) {
    initialise(target, compound->getInitializer());
  } else if (const auto* text = dyn_cast<StringLiteral>(initialiser)) {
    perform("copy", target, constants_.string_place(text), type(built));
  } else if (const auto* copied = dyn_cast<ArrayInitLoopExpr>(initialiser)) {
    bound_.opaque_values[copied->getCommonExpr()] =
        hold(places_.place(copied->getCommonExpr()->getSourceExpr()));
    for_each_item(target, built, 0, false, [&](const Code& item, const Code& index) {
      const llvm::SaveAndRestore current(bound_.array_index, index);
      initialise(item, copied->getSubExpr());
    });
  } else if (is_zero_filled(initialiser)) {
    zero(target, built, location);
  } else if (conversion != nullptr && conversion->getCastKind() == CK_LValueToRValueBitCast) {
    perform("copy_bytes", target, bytes_of(conversion->getSubExpr()), size_of(context_, built));
  } else if (conversion != nullptr &&
             llvm::is_contained({CK_NoOp, CK_ConstructorConversion, CK_UserDefinedConversion},
                                conversion->getCastKind())) {
    initialise(target, conversion->getSubExpr());
  } else if (const auto* choice = dyn_cast<AbstractConditionalOperator>(initialiser)) {
    values_.conditional(choice, [&](const Expr* arm) {
      initialise(target, arm);
      return no_value;
    });
  } else if (operation != nullptr && operation->isCommaOp()) {
    values_.discard(operation->getLHS());
    initialise(target, operation->getRHS());
  } else if (operation != nullptr && operation->getOpcode() == BO_Cmp) {
    operators_.compare_three_way(target, operation);
  } else if (const auto* block = dyn_cast<StmtExpr>(initialiser)) {
    const Expr* last = statements_.start_statement_expression(block);
    statements_.full_expression([&] {
      if (last != nullptr) initialise(target, last);
      return Code();
    });
  } else if (!isa<NoInitExpr>(initialiser)) {
    refuse_construct(initialiser);
  }
}

void Objects::initialise_field(const Code& object, const FieldDecl* field,
                               const Expr* initialiser) {
  const QualType declared = field->getType();
  const Code name = quote(field->getName());
  const Code target = places_.field_place(object, field);
  if (declared->isReferenceType()) {
    perform("store", target, "type::pointer", places_.place(initialiser));
  } else if (is_comptime(field) && form(declared) != Form::Object) {
    perform("store", target, type(declared),
            with_scope("comptime_value", name, values_.value(initialiser)));
  } else {
    initialise(target, initialiser);
    if (is_comptime(field)) perform("comptime_object", name, target, type(declared));
  }
}

void Objects::initialise_array(const Code& target, QualType array, ArrayRef<const Expr*> items,
                               const Expr* filler) {
  const ConstantArrayType* shape = context_.getAsConstantArrayType(array);
  const QualType item =
      shape != nullptr ? shape->getElementType() : array->castAs<ComplexType>()->getElementType();
  if (filler != nullptr && is_zero_filled(filler)) zero(target, array, filler->getExprLoc());
  std::int64_t offset = 0;
  for (const Expr* initialiser : items) {
    initialise(at_offset(target, offset), initialiser);
    offset += size_of(context_, item);
  }
  if (filler == nullptr || is_zero_filled(filler)) return;
  for_each_item(target, array, items.size(), false,
                [&](const Code& rest, const Code& /*index*/) { initialise(rest, filler); });
}

void Objects::initialise_aggregate(const Code& target, const Expr* list,
                                   ArrayRef<const Expr*> items, const Expr* filler,
                                   const FieldDecl* union_field) {
  const QualType built = list->getType();
  const CXXRecordDecl* record = built->getAsCXXRecordDecl();
  if (record == nullptr) {
    const auto* braced = dyn_cast<InitListExpr>(list);
    if (braced != nullptr && braced->isStringLiteralInit()) {
      initialise(target, items[0]);
    } else if (built->isConstantArrayType() || (built->isAnyComplexType() && items.size() == 2)) {
      initialise_array(target, built, items, filler);
    } else {
      refuse_construct(list);
    }
    return;
  }

  const auto next = [&] { return std::exchange(items, items.drop_front()).front(); };
  for (const CXXBaseSpecifier& base : record->bases()) {
    const std::int64_t offset = offset_of_base(record, base.getType()->getAsCXXRecordDecl());
    initialise(at_offset(target, offset), next());
  }
  if (record->isUnion() && items.empty()) zero(target, built, list->getExprLoc());
  for (const FieldDecl* field : fields_of(record)) {
    if (items.empty() || (record->isUnion() && field != union_field)) continue;
    const Expr* initialiser = next();
    const llvm::SaveAndRestore own_this(
        bound_.aggregate, isa<CXXDefaultInitExpr>(initialiser) ? target : bound_.aggregate);
    initialise_field(target, field, initialiser);
  }
}

void Objects::construct(const Code& target, QualType constructed,
                        const CXXConstructExpr* construction) {
  const CXXConstructorDecl* constructor = construction->getConstructor();
  const bool is_default = constructor->isTrivial() && constructor->isDefaultConstructor();
  const bool is_whole = construction->getConstructionKind() == CXXConstructionKind::Complete;
  const Within within = is_whole ? Within{} : bound_.base_within;
  if (construction->requiresZeroInitialization() && within.whole != nullptr) {
    perform("zero", target, unit_.descriptor(constructed, within));
  } else if (construction->requiresZeroInitialization()) {
    zero(target, constructed, construction->getExprLoc());
  }
  if (is_default) return;
  if (const ConstantArrayType* array = context_.getAsConstantArrayType(constructed)) {
    for_each_item(target, constructed, 0, false, [&](const Code& item, const Code& /*index*/) {
      construct(item, array->getElementType(), construction);
    });
    return;
  }
  Call call{constructor, construction->getExprLoc(), {}, target, {}, within};
  for (const Expr* passed : construction->arguments()) {
    add_operand(call.arguments, [&] { return values_.argument(passed); });
  }
  calls_.invoke(call);
}

void Objects::zero(const Code& target, QualType zeroed, SourceLocation location) {
  if (holds_member_pointer(context_, zeroed)) {
    refuse(location, "a kernel cannot zero an object that holds a pointer to a member");
  } else {
    perform("zero", target, type(zeroed));
  }
}

void Objects::for_each_item(const Code& array, QualType array_type, std::uint64_t first,
                            bool backwards, function_ref<void(const Code&, const Code&)> body) {
  const ConstantArrayType* shape = context_.getAsConstantArrayType(array_type);
  const std::uint64_t count = shape->getZExtSize();
  if (count == first) return;
  const std::string step = fresh_name("index");
  Code index = step;
  if (backwards)
    index = with_scope("twin::apply", "Op::Sub", concat("lit(", count - 1, "UL)"), step);
  if (first != 0) index = with_scope("twin::apply", "Op::Add", concat("lit(", first, "UL)"), step);
  emit(concat("for_each_index(scope, ", count - first, ", [&](Value ", step, ") {"));
  here_.line = 0;
  emit(capture_branch([&] {
    const Code item =
        declare("item", with_scope("advance", with_scope("decay", array, type(array_type)), index,
                                   type(shape->getElementType())));
    statements_.full_expression([&] {
      body(item, index);
      return Code();
    });
  }));
  emit("});");
}

Code Objects::temporary(const Expr* initialiser, StorageDuration duration) {
  const QualType made = initialiser->getType();
  if (!made->isRecordType() && !made->isArrayType()) {
    const Code held = values_.value(initialiser);
    const bool is_own = form(made) == Form::Object && !StringRef(held).starts_with("host_constant");
    return is_own ? held : hold(with_scope("temporary", type(made), held));
  }
  const Code object = hold(with_scope("temporary", type(made)));
  initialise(object, initialiser);
  destroy_later(object, made, duration);
  return object;
}

Code Objects::placement_new(const CXXNewExpr* allocation) {
  const FunctionDecl* allocator = allocation->getOperatorNew();
  if (allocation->getNumPlacementArgs() == 0 || !allocator->hasBody() ||
      allocation->passAlignment()) {
    return refuse_construct(allocation);
  }
  if (allocation->isArray()) return placement_array_new(allocation);
  Call call{allocator, allocation->getExprLoc()};
  call.arguments = {concat("lit(", size_of(context_, allocation->getAllocatedType()), "UL)")};
  for (const Expr* passed : allocation->placement_arguments()) {
    add_operand(call.arguments, [&] { return values_.argument(passed); });
  }
  const bool is_plain = allocator->isReservedGlobalPlacementOperator();
  Code storage = hold(with_scope("storage_for", is_plain ? call.arguments[1] : calls_.invoke(call),
                                 type(allocation->getAllocatedType())),
                      "storage");
  const auto build = [&] {
    if (const Expr* initialiser = allocation->getInitializer()) initialise(storage, initialiser);
    return storage;
  };
  if (!allocation->shouldNullCheckAllocation()) return build();
  const Code exists = with_scope("compare_pointers", "Op::NotEqual", storage, "null_pointer()");
  return hold(values_.choose(exists, build, [&] { return storage; }));
}

Code Objects::placement_array_new(const CXXNewExpr* allocation) {
  const Expr* initialiser = allocation->getInitializer();
  const Expr* size = allocation->getArraySize().value_or(nullptr);
  const auto count = size != nullptr ? size->getIntegerConstantExpr(context_) : std::nullopt;
  if (!allocation->getOperatorNew()->isReservedGlobalPlacementOperator() || !count) {
    return refuse(allocation->getExprLoc(),
                  "a kernel can use 'new[]' only at a plain address and with a constant length; "
                  "use std::uninitialized_default_construct_n");
  }
  const QualType array = context_.getConstantArrayType(allocation->getAllocatedType(), *count,
                                                       nullptr, ArraySizeModifier::Normal, 0);
  Code storage =
      hold(with_scope("storage_for", values_.value(allocation->getPlacementArg(0)), type(array)),
           "storage");
  if (initialiser != nullptr) initialise(storage, initialiser);
  return storage;
}

void Objects::destroy(const Code& object, QualType destroyed, Within within) {
  if (const ConstantArrayType* array = context_.getAsConstantArrayType(destroyed)) {
    for_each_item(object, destroyed, 0, true, [&](const Code& item, const Code& /*index*/) {
      destroy(item, array->getElementType(), {});
    });
  } else {
    calls_.invoke(
        {unit_.sema.LookupDestructor(destroyed->getAsCXXRecordDecl()), {}, {}, object, {}, within});
  }
}

void Objects::destroy_later(const Code& object, QualType destroyed, StorageDuration duration,
                            Within within) {
  if (!destroyed.isDestructedType() || has_only_handles_to_drop(context_, destroyed)) return;
  const bool is_temporary = duration == SD_FullExpression;
  ++(is_temporary ? here_.temporary_destructors : here_.block_destructors);
  const llvm::SaveAndRestore same_line(here_.line);
  const std::string dying = fresh_name("object");
  emit(concat(is_temporary ? "destroy_with_temporaries" : "destroy_at_block_end", "(scope, ",
              object, ", {[](Scope& scope, Value ", dying, ") {"));
  emit(capture_branch([&] { destroy(dying, destroyed, within); }));
  emit("}});");
}

/// A line in memory has more bytes than its type says, so it is loaded whole first.
Code Objects::bytes_of(const Expr* object) {
  const CXXRecordDecl* record = object->getType()->getAsCXXRecordDecl();
  if (record == nullptr || !is_opaque(record)) return places_.place(object);
  const Code described = type(object->getType());
  return hold(
      with_scope("temporary", described, with_scope("load", places_.place(object), described)));
}

}  // namespace cube::plugin
