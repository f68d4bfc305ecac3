#include "cc/core/arrow/export.h"

#include <cerrno>
#include <string>
#include <utility>
#include <vector>

#include "cc/core/arrow/utf8.h"

namespace dataops::arrow {
namespace {

// Releases the children that the consumer has not moved out.
template <typename Struct>
struct Children {
  explicit Children(size_t count) : structs(count) {
    pointers.reserve(count);
    for (Struct& child : structs) pointers.push_back(&child);
  }
  ~Children() {
    for (Struct& child : structs) {
      if (child.release != nullptr) child.release(&child);
    }
  }

  std::vector<Struct> structs;
  std::vector<Struct*> pointers;
};

// The number of entries, and then each key and value behind its length.
std::string EncodedMetadata(const Field& field) {
  std::string encoded;
  const auto add_size = [&](int32_t size) {
    encoded.append(reinterpret_cast<const char*>(&size), sizeof size);
  };
  add_size(field.metadata.size());
  for (const auto& [key, value] : field.metadata) {
    add_size(key.size());
    encoded += key;
    add_size(value.size());
    encoded += value;
  }
  return encoded;
}

struct SchemaOwner {
  std::string name, format, metadata;
  Children<ArrowSchema> children;
};

struct ArrayOwner {
  std::vector<BlockRef> blocks;
  Children<ArrowArray> children;
  const void* buffers[3] = {};  // No type of ours has more.
};

struct StreamOwner {
  Field schema;
  std::unique_ptr<BatchSource> source;
  Status error = {};
};

template <typename Owner, typename Struct>
void Release(Struct* released) {
  delete static_cast<Owner*>(released->private_data);
  released->release = nullptr;
}

StreamOwner& OwnerOf(ArrowArrayStream* stream) {
  return *static_cast<StreamOwner*>(stream->private_data);
}

template <typename Work>
int RunUnlessFailed(StreamOwner& owner, Work&& work) {
  if (owner.error.ok()) {
    owner.error = CatchOutOfMemory([&] {
      const Status status = work();
      return Status(status.code(), AsText(status.message()));
    });
  }
  if (owner.error.ok()) return 0;
  owner.source.reset();
  return owner.error.code() == Code::kInvalidArgument     ? EINVAL
         : owner.error.code() == Code::kResourceExhausted ? ENOMEM
                                                          : EIO;
}

int GetSchema(ArrowArrayStream* stream, ArrowSchema* out) {
  StreamOwner& owner = OwnerOf(stream);
  return RunUnlessFailed(owner, [&] {
    Export(owner.schema, out);
    return Status();
  });
}

int GetNext(ArrowArrayStream* stream, ArrowArray* out) {
  StreamOwner& owner = OwnerOf(stream);
  *out = {};
  return RunUnlessFailed(owner, [&] {
    std::optional<Array> batch;
    if (owner.source) DATAOPS_RETURN_IF_ERROR(owner.source->Next(&batch));
    batch ? Export(std::move(*batch), out) : owner.source.reset();
    return Status();
  });
}

const char* GetLastError(ArrowArrayStream* stream) {
  const Status& error = OwnerOf(stream).error;
  return error.ok() ? nullptr : error.message().c_str();
}

}  // namespace

void Export(const Field& field, ArrowSchema* out) {
  const size_t count = field.children.size();
  std::unique_ptr<SchemaOwner> owner(new SchemaOwner{
      field.name, field.format, EncodedMetadata(field), Children<ArrowSchema>(count)});
  for (size_t i = 0; i < count; ++i) Export(field.children[i], owner->children.pointers[i]);
  *out = {};
  out->format = owner->format.c_str();
  out->name = owner->name.c_str();
  out->metadata = field.metadata.empty() ? nullptr : owner->metadata.data();
  out->flags = field.format == "+s" ? 0 : ARROW_FLAG_NULLABLE;
  out->n_children = count;
  out->children = owner->children.pointers.data();
  out->release = Release<SchemaOwner>;
  out->private_data = owner.release();
}

void Export(Array array, ArrowArray* out) {
  const size_t count = array.children.size();
  std::unique_ptr<ArrayOwner> owner(
      new ArrayOwner{std::move(array.buffers), Children<ArrowArray>(count)});
  for (size_t i = 0; i < count; ++i)
    Export(std::move(array.children[i]), owner->children.pointers[i]);
  for (size_t i = 0; i < owner->blocks.size(); ++i)
    owner->buffers[i] = owner->blocks[i] ? owner->blocks[i]->data() : nullptr;
  *out = {};
  out->length = array.length;
  out->null_count = array.nulls;
  out->n_buffers = owner->blocks.size();
  out->buffers = owner->buffers;
  out->n_children = count;
  out->children = owner->children.pointers.data();
  out->release = Release<ArrayOwner>;
  out->private_data = owner.release();
}

void Export(Field schema, std::unique_ptr<BatchSource> source, ArrowArrayStream* out) {
  *out = {GetSchema, GetNext, GetLastError, Release<StreamOwner>,
          new StreamOwner{std::move(schema), std::move(source)}};
}

}  // namespace dataops::arrow
