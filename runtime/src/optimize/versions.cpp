#include "optimize/versions.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "optimize/rewriting.hpp"

namespace cube::detail::optimize {

bool can_be_copied(const ir::Kernel& kernel, const ir::Region& region) {
  bool can = true;
  ir::walk(kernel, region, [&](Id id) {
    const Op op = kernel[id].op;
    can &= op != Op::Call && !ir::is_collective(op) && !ir::has_flag(op, ir::OpInfo::Inline);
  });
  return can;
}

void keep_small(ir::Builder& builder, const ir::Region& code) {
  ir::Kernel& kernel = builder.kernel();
  ir::walk(kernel, code, [&](Id id) {
    // A local array stays in registers only if every loop over it is unrolled.
    if (kernel[id].op == Op::Loop && !indexes_local_array(kernel, kernel[id].body))
      kernel[id].operands[0] = builder.constant(Scalar::U32, 1);
  });
}

Versions::Versions(ir::Builder& builder) : builder_(builder), kernel_(builder.kernel()) {
  for (const ir::Instruction& instruction : kernel_.instructions) {
    if (instruction.op == Op::Block || instruction.op == Op::Loop)
      last_label_ = std::max(last_label_, instruction.immediate);
  }
}

Id Versions::append_choice(Id takes_copy, ir::Region code) {
  const Id branch = append_branch(takes_copy, code);
  kernel_[branch].otherwise = std::move(code);
  return branch;
}

Id Versions::append_sequel(Id takes_copy, Id loop) {
  builder_.region().push_back(loop);
  const Id branch = append_branch(takes_copy, {loop});
  pairs_.back().first = loop;
  return branch;
}

Id Versions::append_branch(Id takes_copy, const ir::Region& code) {
  const Id branch =
      builder_.append({.op = Op::If, .operands = {takes_copy}, .immediate = ir::seldom});
  pairs_.push_back({branch, branch, {}});
  labels_.clear();
  const ir::Builder::Nested nested(builder_, kernel_[branch].body);
  append_copy(code);
  return branch;
}

void Versions::append_copy(const ir::Region& region) {
  auto& copies = pairs_.back().copies;
  for (const Id id : region) {
    ir::Instruction copy = kernel_[id];
    for (Id& operand : copy.operands) {
      if (const auto found = copies.find(operand); found != copies.end()) operand = found->second;
    }
    const bool is_labelled = copy.op == Op::Block || copy.op == Op::Loop;
    if (is_labelled) labels_[copy.immediate] = ++last_label_;
    if ((is_labelled || copy.op == Op::Exit) && labels_.contains(copy.immediate))
      copy.immediate = labels_[copy.immediate];
    for (ir::Region* inner : {&copy.body, &copy.otherwise}) {
      const ir::Region original = std::exchange(*inner, {});
      const ir::Builder::Nested nested(builder_, *inner);
      append_copy(original);
    }
    copies[id] = builder_.append(std::move(copy));
  }
}

void Versions::join() {
  if (pairs_.empty()) return;
  const Survey survey(kernel_);
  // In order, so that the same kernel always gives the same text.
  std::map<Id, Id> outermost;
  for (const Pair& pair : pairs_) {
    for (const auto& [value, copy] : pair.copies) {
      if (survey.last_use(value) <= survey.end(pair.last)) continue;
      variables_[value] = variables_[copy] = value;
      Id& anchor = outermost.try_emplace(value, pair.first).first->second;
      if (survey.position(pair.first) < survey.position(anchor)) anchor = pair.first;
    }
  }
  for (const auto& [value, anchor] : outermost) declared_before_[anchor].push_back(value);
  join_in(kernel_.body);
  join_in(kernel_.functions);
}

void Versions::join_in(ir::Region& region) {
  rebuild(builder_, region, [&](Id id) {
    if (const auto declared = declared_before_.find(id); declared != declared_before_.end())
      region.append(declared->second);
    ir::Instruction& instruction = kernel_[id];
    for (Id& operand : instruction.operands) {
      const auto joined = variables_.find(operand);
      if (joined != variables_.end()) operand = joined->second;
    }
    join_in(instruction.body);
    join_in(instruction.otherwise);

    const auto joined = variables_.find(id);
    if (joined == variables_.end()) {
      region.push_back(id);
    } else if (instruction.op != Op::Variable) {
      ir::Instruction value = std::exchange(
          instruction, {.op = Op::Variable, .type = instruction.type, .text = instruction.text});
      value.text = 0;
      builder_.set_location(value.location);
      builder_.append(
          {.op = Op::Assign, .operands = {joined->second, builder_.append(std::move(value))}});
    }
  });
}

}  // namespace cube::detail::optimize
