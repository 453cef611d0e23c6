#include "entry/bindings.h"

#include <algorithm>

#include "host/unicode.h"

namespace cheri::jvm {
namespace {

std::string signatureOf(const Type &type) {
  if (type.kind != Kind::Object)
    return {"LZBCSIJFDV"[static_cast<size_t>(type.kind)]};
  std::string name = type.name;
  std::ranges::replace(name, '.', '/');
  return name.starts_with('[') ? name : 'L' + name + ';';
}

std::string signatureOf(const Member &method) {
  std::string signature = "(";
  for (const Type *parameter : method.parameters)
    signature += signatureOf(*parameter);
  return encodeModifiedUtf8(decodeUtf8(signature + ')' + signatureOf(*method.type)));
}

} // namespace

void Bindings::bind(JNIEnv *env, jobject reflected, const abi::Function *function,
                    policy::Scope scope) {
  Member method = loaded().catalog().describe(env, reflected);
  const Type &declaring = *method.declaring;
  loaded().outlive(env, declaring.handle);
  std::string name = encodeModifiedUtf8(decodeUtf8(method.name.substr(declaring.name.size() + 1)));
  std::string signature = signatureOf(method);

  std::unique_lock lock(mutex_);
  const BoundMethod &bound = methods_
                                 .try_emplace({&declaring, name + signature, function, scope},
                                              scopes_, std::move(method), function, scope)
                                 .first->second;
  lock.unlock();
  const JNINativeMethod native{name.data(), signature.data(), bound.code()};
  env->RegisterNatives(declaring.handle, &native, 1);
  propagate(env);
}

} // namespace cheri::jvm
